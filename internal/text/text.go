// Package text prepares words for people to read.
package text

import (
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Printable escapes whatever in s could end a line, steer a terminal or break UTF-8.
func Printable(s string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		isInvalid := r == utf8.RuneError && size == 1
		if strconv.IsPrint(r) && !isInvalid {
			out.WriteString(s[:size])
		} else {
			quoted := strconv.Quote(s[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return out.String()
}

// Truncate shortens s to at most limit bytes without splitting a character.
func Truncate(s string, limit int) string {
	const mark = "..."
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit-len(mark)], "") + mark
}

// Count returns "1 zombie" or "2 zombies".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// WithoutSecret hides the password of a URL, and the value in NAME=VALUE.
func WithoutSecret(s string) string {
	at, equals := strings.LastIndex(s, "@"), strings.Index(s, "=")
	switch {
	case 0 <= equals && equals < at && strings.Contains(s[:equals], ":"):
		return "..." // Either the = is in a password, or the @ is in a query.
	case at > 0 && (equals < 0 || at < equals):
		s = "..." + s[at:]
	}
	if name, _, found := strings.Cut(s, "="); found {
		return name + "=..."
	}
	return s
}

// Cause strips the operation and the path from err, for a message that names them better.
func Cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		return linkErr.Err
	}
	return err
}

// Roughly rounds a measured time for a message.
func Roughly(d time.Duration) time.Duration {
	switch {
	case d < time.Second:
		return d.Round(10 * time.Millisecond)
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond)
	}
	return d.Round(time.Second)
}

// WorthRepeating reports whether to log a lasting trouble that has now been seen so many times. It is true
// for 1, 2, 4, 8 and so on, which keeps a log short.
func WorthRepeating(times int) bool { return bits.OnesCount(uint(times)) == 1 }
