package entrypoint

import (
	"errors"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func (s *startup) umaskStep(written string) (step, error) {
	parsed, err := parseValue(written, readUmask)
	get := func() (umaskChange, error) { return parsed.forRoot(s) }
	return step{describe: s.says("set the umask to %s", written), check: errorOf(get), do: func() error {
		change, err := get()
		if err == nil {
			unix.Umask(change(unix.Umask(0o777)))
		}
		return err
	}}, err
}

// umaskChange returns the new umask. A symbolic value such as g+w depends on the old one.
type umaskChange func(old int) int

var errNoUmask = errors.New("use an octal mask such as 027, or what to allow, such as u=rwx,g=rx,o=")

func readUmask(text string) (umaskChange, error) {
	const ownerReads = 0o400
	change, err := readUmaskForm(text)
	if err == nil && change(0)&ownerReads != 0 {
		err = errors.New("a umask lists the rights to withhold, and with this one the user cannot read its own new files; for files of mode 600, use 077")
	}
	return change, err
}

func readUmaskForm(text string) (umaskChange, error) {
	if mask, ok := octal(text); ok && mask <= 0o777 {
		return func(int) int { return int(mask) }, nil
	}
	allowed, forbidden := 0, 0
	for clause := range strings.SplitSeq(strings.TrimSpace(text), ",") {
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
