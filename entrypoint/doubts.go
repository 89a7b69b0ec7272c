package entrypoint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"initbox/entrypoint/internal/doubt"
	"initbox/internal/expand"
	"initbox/internal/log"
	"initbox/internal/text"
)

// Each doubt function in this file looks for a value that the user likely meant in another way than
// initbox reads it. The function returns the reason for a warning, or "".

// warnOfDoubts warns of each doubtful value of a step. That includes malformed values, since the
// warning may explain their error.
func (s *startup) warnOfDoubts(step step) {
	for _, value := range step.values {
		if step.doubt == nil || value == "" {
			continue
		}
		if reason := cmp.Or(step.doubt(s.expander(), value), s.doubtHome(step.flag, value)); reason != "" {
			log.Warnf("doubtful value %q for %s: %s", shownValue(step.flag, value), s.setting(step.flag), reason)
		}
	}
}

// doubtHome finds a path that is meant to be in the new user's home directory, and is in the old user's.
func (s *startup) doubtHome(flag, value string) string {
	comesBeforeUser := slices.Contains([]string{"remove", "dir", "template", "template-if-missing"}, flag)
	if !comesBeforeUser || !s.Expand || !strings.Contains(value, "${HOME}") {
		return ""
	}
	if who, _ := s.finalUser(); s.homeOf(who) == s.env.Get("HOME") {
		return ""
	}
	return "this step comes before the change of user, so ${HOME} is not yet the workload's; write the path out"
}

func (x expander) expansion() doubt.Expansion {
	if x.on {
		return doubt.On
	}
	return doubt.Off
}

// doubtFile is for env files and hooks, whose paths are never expanded.
func doubtFile(_ expander, value string) string {
	path, _ := expander{}.cutOptional(value)
	return doubt.Path(path, doubt.Never)
}

func doubtWords(x expander, value string) string {
	return cmp.Or(doubt.Command(value, x.expansion()), doubtWordSplitting(x, value))
}

func doubtCommand(x expander, value string) string {
	return cmp.Or(doubt.Script(value, x.expansion()), doubtWordSplitting(x, value))
}

// doubtWordSplitting finds an unquoted variable that holds several options, as ${JAVA_OPTS} may. A shell
// would split it into words.
func doubtWordSplitting(x expander, value string) string {
	for _, word := range expand.SplitCommands(value, " \t\n") {
		if expand.ReferenceLength(word) != len(word) {
			continue
		}
		if t, _ := x.term(word); strings.HasPrefix(t.text, "-") && strings.Contains(t.text, " -") {
			return "a ${} is always one word, even if it holds several options; write the options out, or put it in quotes if one word is meant"
		}
	}
	return ""
}

func doubtUser(x expander, value string) string { return doubt.Substitution(value, x.expansion()) }

func doubtWait(x expander, value string) string {
	if path, isFile := cutFileScheme(value); isFile {
		return doubt.Path(path, x.expansion())
	}
	if !strings.Contains(value, "://") && strings.Contains(value, "/") { // A socket.
		return doubt.Path(strings.TrimPrefix(value, "unix:"), x.expansion())
	}
	return doubt.Substitution(text.WithoutSecret(value), x.expansion())
}

func doubtRemoval(x expander, value string) string {
	pattern, _ := x.cutOptional(value)
	if r, err := parseRemoval(x, value); err == nil && r.pattern == "" && strings.Contains(r.name, "*") {
		return "a * in the value of a variable is plain text; write the pattern in the setting itself"
	}
	return doubt.Pattern(pattern, x.expansion())
}

func doubtTemplate(x expander, value string) (reason string) {
	value, _ = x.cutOptional(value)
	for _, path := range x.fields(value) {
		reason = cmp.Or(reason, doubt.Path(path, x.expansion()))
	}
	return reason
}

func doubtDirectory(x expander, value string) string {
	value, _ = x.cutOptional(value)
	// Without --expand, the colon of a ${NAME:-default} divides the value too.
	if reason := cmp.Or(doubt.Substitution(value, x.expansion()), doubt.Path(x.fields(value)[0], x.expansion())); reason != "" {
		return reason
	}
	const ownersBits = 0o700
	readOnly := []uint32{0o500, 0o550, 0o555}
	d, err := parseDirectory(x, value)
	if err != nil || !d.hasMode {
		return ""
	}
	if d.mode&ownersBits != ownersBits && !slices.Contains(readOnly, d.mode) {
		return "what follows the colon is a mode and not a uid, and this mode locks the owner out; use one such as 750, and name the owner with --user"
	}
	return ""
}

func doubtUmask(x expander, value string) string {
	const ownerReads = 0o400
	if change, err := parseUmask(x, value); err == nil && change(0)&ownerReads != 0 {
		return "a umask lists the rights to withhold, and with this one the user cannot read its own new files; for files of mode 644, use 022"
	}
	return ""
}

// tooFewBytes lists the limits that a shell counts in KiB. A value up to amount is too small to be
// meant as bytes.
var tooFewBytes = []struct {
	resource int
	amount   uint64
}{{unix.RLIMIT_AS, 16 << 20}, {unix.RLIMIT_DATA, 8 << 20}, {unix.RLIMIT_MEMLOCK, 16 << 10}, {unix.RLIMIT_STACK, 64 << 10}}

func doubtUlimit(x expander, value string) string {
	limit, err := parseUlimit(x, value)
	if err != nil {
		return ""
	}
	for _, few := range tooFewBytes {
		if limit.number == few.resource && 0 < limit.Cur && limit.Cur <= few.amount {
			return fmt.Sprintf("the unit of %s is a byte, as in Docker; multiply the number of a shell's ulimit by 1024", limit.name)
		}
	}
	return ""
}

// doubtSecret finds a name that sets nothing, though a variable much like NAME_FILE is set.
func doubtSecret(x expander, value string) string {
	isSet := func(name string) bool {
		value, _ := x.lookup(name)
		return value != ""
	}
	switch upper := strings.ToUpper(value); {
	case strings.Contains(value, "*"), isSet(value + fileSuffix):
	case strings.HasSuffix(value, fileSuffix):
		return "give the name of the variable to set, which is without " + fileSuffix
	case isSet(value + "_" + fileSuffix):
		return fmt.Sprintf("it stands for %s%s, with one underscore; for two, use a pattern such as '%[1]s*_%[2]s'", value, fileSuffix)
	case isSet(upper + fileSuffix):
		return fmt.Sprintf("it stands for %s%s, which is not set; write %s", value, fileSuffix, upper)
	}
	return ""
}
