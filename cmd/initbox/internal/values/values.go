// Package values reads the values of flags and variables as people type them.
package values

import (
	"errors"
	"fmt"
	"math"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode"

	"initbox/internal/signals"
)

// Off is the value of a threshold that is "off". Packages healthz and reaper use the same number.
const Off = -1

// Normal returns a word without its case, and without the space around it.
func Normal(s string) string { return strings.ToLower(strings.TrimSpace(s)) }

// IsOff reports whether s is one of the ways to say off.
func IsOff(s string) bool {
	s = Normal(s)
	// YAML turns an unquoted off into false.
	return s == "off" || s == "none" || s == "false" || s == "no"
}

// Bool takes true, yes, on or 1, and their opposites.
func Bool(s string) (bool, error) {
	switch Normal(s) {
	case "true", "yes", "y", "on", "1":
		return true, nil
	case "false", "no", "n", "off", "0":
		return false, nil
	}
	return false, errors.New("not a yes or no; use true or false")
}

// Duration takes 30s, 1m30s, or a number of seconds. Off is 0.
func Duration(s string) (time.Duration, error) {
	if IsOff(s) {
		return 0, nil
	}
	s = Normal(s)
	if strings.Trim(s, "0123456789.") == "" {
		s += "s"
	}
	d, err := time.ParseDuration(s)
	if err != nil || d < 0 {
		return 0, errors.New("not a length of time; use one such as 500ms, 30s or 1m30s")
	}
	return d, nil
}

// Between returns a parser of whole numbers from low to high.
func Between(low, high int) func(string) (int, error) {
	return func(s string) (int, error) {
		n, err := strconv.Atoi(Normal(s))
		switch {
		case err == nil && n >= low && n <= high:
			return n, nil
		case high == math.MaxInt32 && n <= high:
			return 0, fmt.Errorf("use a whole number, %d or more", low)
		}
		return 0, fmt.Errorf("use a whole number from %d to %d", low, high)
	}
}

// AtLeast returns a parser of whole numbers from low up.
func AtLeast(low int) func(string) (int, error) { return Between(low, math.MaxInt32) }

// Percent takes 80, 80% or 87.5.
func Percent(s string) (float64, error) {
	p, err := strconv.ParseFloat(Normal(strings.TrimSuffix(Normal(s), "%")), 64)
	if err != nil || math.IsNaN(p) || p < 1 || p > 100 {
		// Whoever writes 0.8 most likely means 80%, and does not want a check that fails at once.
		return 0, errors.New("use a percentage from 1 to 100")
	}
	return p, nil
}

// OrOff returns a parser that takes what parse does, and "off" as Off.
func OrOff[T int | float64](parse func(string) (T, error)) func(string) (T, error) {
	return func(s string) (T, error) {
		if IsOff(s) {
			return Off, nil
		}
		value, err := parse(s)
		if err != nil {
			err = fmt.Errorf("%w, or off", err)
		}
		return value, err
	}
}

// Rewrite takes FROM:TO, where a TO of 0 drops the signal.
func Rewrite(s string) (from, to syscall.Signal, err error) {
	left, right, found := strings.Cut(s, ":")
	if !found {
		return 0, 0, errors.New("use FROM:TO, such as TERM:QUIT, or HUP:0 to drop a signal")
	}
	from, err = signals.Parse(left)
	if err != nil {
		return 0, 0, fmt.Errorf("%q is %w", left, err)
	}
	if Normal(right) != "0" {
		to, err = signals.Parse(right)
		if err != nil {
			return 0, 0, fmt.Errorf("%q is %w", right, err)
		}
	}
	return from, to, signals.CheckForwardable(from)
}

// MaxAge takes NAME:D, where a program's path stands for its name. Off is an age of 0, with no name.
func MaxAge(s string) (name string, age time.Duration, err error) {
	if IsOff(s) {
		return "", 0, nil
	}
	colon := strings.LastIndex(s, ":") // A name may hold colons too.
	if colon < 0 || strings.TrimSpace(s[:colon]) == "" {
		return "", 0, errors.New("use NAME:D with no space, such as git:10m")
	}
	name = path.Base(strings.TrimSpace(s[:colon]))
	age, err = Duration(s[colon+1:])
	if err != nil {
		return "", 0, fmt.Errorf("%q is %w", s[colon+1:], err)
	}
	switch {
	case looksLikeList(s[:colon]):
		return "", 0, errors.New("give one program's name, without arguments; repeat the flag for another")
	case strings.ContainsAny(name, "*?"):
		return "", 0, errors.New(`the name is no pattern; give it as "ps -o comm" shows it`)
	}
	return name, age, nil
}

// looksLikeList is true of "git,ssh", "git fetch" and "git:10m ssh", and false of one process's title, such as "tmux: server".
func looksLikeList(name string) bool {
	beforeColon, afterColon, _ := strings.Cut(strings.TrimSpace(name), ":")
	return strings.ContainsAny(name, ",;|") || strings.Contains(beforeColon, " ") || strings.IndexFunc(afterColon, unicode.IsDigit) == 0
}
