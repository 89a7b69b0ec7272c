package syntax

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/hashicorp/go-multierror"
)

// LargestResult bounds the memory of an expansion, since a short text can name a long value many times.
const LargestResult = 16 << 20

var errTooLarge = errors.New("the result is over 16 MiB; have the program read the large values from files")

// Expand returns the text with each ${} replaced.
func (t Text) Expand(lookup Lookup) (string, error) {
	parts, err := t.expand(lookup)
	return join(parts), err
}

// expand returns parts of which none is unexpanded, or the first few problems.
func (t Text) expand(lookup Lookup) ([]part, error) {
	e := expansion{lookup: lookup, parts: make([]part, 0, len(t.parts))}
	var problems *multierror.Error
	for _, p := range t.parts {
		err := e.add(p)
		if err != nil && p.kind == unexpanded {
			err = Problem{p.reference.line, err}
		}
		if err != nil {
			problems = multierror.Append(problems, err)
		}
		if e.size > LargestResult || len(problems.WrappedErrors()) == mostProblems {
			break
		}
	}
	if problems != nil {
		return nil, problems
	}
	return e.parts, nil
}

// expansion is the result so far of the work on one Text.
type expansion struct {
	lookup Lookup
	parts  []part
	size   int
}

func (e *expansion) add(parts ...part) error {
	for _, p := range parts {
		if p.kind == unexpanded {
			if err := e.replace(p.reference); err != nil {
				return err
			}
			continue
		}
		e.parts = append(e.parts, p)
		e.size += len(p.text)
		if e.size > LargestResult {
			return errTooLarge
		}
	}
	return nil
}

func (e *expansion) replace(r *reference) error {
	text, isSet := e.lookup(r.name)
	isGiven := text != "" || isSet && r.takesEmpty
	switch {
	case r.operator == '+' && !isGiven:
		return e.add(part{kind: absent})
	case r.operator == '+', r.operator == '-' && !isGiven && len(r.operand.parts) > 0:
		return e.add(r.operand.parts...)
	case r.operator == '?' && !isGiven && len(r.operand.parts) > 0:
		return fmt.Errorf("%s is not set or is empty: %s", r.name, r.operand)
	case r.operator == '?' && !isGiven:
		return fmt.Errorf("%s is not set or is empty; set it", r.name)
	case r.filter == wordsFilter:
		return e.add(divide(part{kind: value, text: text})...)
	case r.operator == 0 && !isSet:
		return NotSet{r.name}
	case r.filter == jsonFilter:
		text = escapeForJSON(text)
	case r.needsFilter && strings.ContainsFunc(text, isSpecialInFiles):
		return fmt.Errorf("%s holds a quote, a backslash, a $ or a control character, which the file's reader may act on; "+
			"write ${%[1]s|json} within double quotes, or ${%[1]s|raw} for the value as it is", r.name)
	}
	return e.add(part{kind: value, text: text})
}

// NotSet is the error for a ${NAME} whose variable is not set.
type NotSet struct{ Name string }

func (e NotSet) Error() string {
	return fmt.Sprintf("%s is not set; set it, give a default as in ${%[1]s:-value}, or write $${ for a literal ${", e.Name)
}

func isSpecialInFiles(r rune) bool { return strings.ContainsRune(`"'\$`, r) || isControl(r) }

func isControl(r rune) bool { return r < ' ' || r == unicode.MaxASCII }

// escapeForJSON escapes no more than it must, since redis and nginx know no \u. Package json would also
// replace bytes that are not UTF-8, and so change a password.
func escapeForJSON(s string) string {
	const special, letters = "\"\\\n\r\t\b", `"\nrtb`
	var escaped []byte
	for _, c := range []byte(s) {
		switch at := strings.IndexByte(special, c); {
		case at >= 0:
			escaped = append(escaped, '\\', letters[at])
		case isControl(rune(c)):
			escaped = fmt.Appendf(escaped, `\u%04x`, c)
		default:
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}
