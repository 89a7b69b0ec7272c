package entrypoint

import (
	"errors"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func planUmask(s *startup, value string) ([]action, error) {
	return []action{{
		describe: fixedLine("set the umask to " + value),
		check:    withParsed(s, parseUmask, value, parseOnly),
		do: withParsed(s, parseUmask, value, func(change umaskChange) error {
			unix.Umask(change(unix.Umask(0o777)))
			return nil
		}),
	}}, nil
}

// umaskChange returns the new umask. A symbolic value such as g+w depends on the old one.
type umaskChange func(old int) int

var errNoUmask = errors.New("use an octal mask such as 027, or what to allow, such as u=rwx,g=rx,o=")

func parseUmask(x expander, value string) (umaskChange, error) {
	mode, err := x.term(value)
	if err != nil {
		return nil, err
	}
	if mask, ok := octal(mode.text); ok && mask <= 0o777 {
		return func(int) int { return int(mask) }, nil
	}
	allowed, forbidden := 0, 0
	for clause := range strings.SplitSeq(strings.TrimSpace(mode.text), ",") {
		at := strings.IndexAny(clause, "=+-")
		if at < 0 || strings.Trim(clause[:at], "ugoa") != "" || strings.Trim(clause[at+1:], "rwx") != "" {
			return nil, errNoUmask
		}
		whose := 0o777
		if at > 0 {
			whose = modeBits(clause[:at])
		}
		bits := whose & modeBits(clause[at+1:])
		switch clause[at] {
		case '=':
			allowed = allowed&^whose | bits
			forbidden |= whose
		case '+':
			allowed |= bits
		case '-':
			allowed &^= bits
			forbidden |= bits
		}
	}
	return func(old int) int { return (old | forbidden) &^ allowed }, nil
}

// modeBits returns the bits that chmod's letters stand for, either of "ugoa" or of "rwx".
func modeBits(letters string) (bits int) {
	for _, letter := range letters {
		bits |= map[rune]int{'u': 0o700, 'g': 0o070, 'o': 0o007, 'a': 0o777, 'r': 0o444, 'w': 0o222, 'x': 0o111}[letter]
	}
	return bits
}

// octal reads a mode of up to twelve bits.
func octal(s string) (uint32, bool) {
	mode, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(s), "0o"), 8, 12)
	return uint32(mode), err == nil
}
