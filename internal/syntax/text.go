// Package syntax is the one grammar of initbox's settings: text with ${} in it, paths and command lines.
// What it accepts means what it means in sh, except that a variable's value is always one piece of text.
// It refuses the rest.
//
// Parsing needs no variable, so every value can be checked before the first step. No error holds any
// part of a variable's value.
package syntax

import (
	"strings"
)

// Lookup returns the value of a variable, and whether it is set.
type Lookup func(name string) (string, bool)

// Text is a parsed value, whose variables are not known yet. The zero Text is empty.
type Text struct{ parts []part }

type part struct {
	kind partKind
	text string
	// reference is set if kind is unexpanded.
	reference *reference
}

type partKind int

const (
	// literal is text that the author wrote.
	literal partKind = iota
	// gap ends a word.
	gap
	// unexpanded is a ${}. Its text is as it was written.
	unexpanded
	// value and absent come from an expansion. A value makes a word even if it is empty. absent is
	// what a ${NAME:+x} leaves when NAME is not set, and makes no word.
	value
	absent
)

// reference is a ${NAME|filter:-operand}.
type reference struct {
	name, filter string
	// operator is '-', '+', '?' or 0.
	operator byte
	operand  Text
	// takesEmpty says that an empty variable counts as set, as in an env file's ${NAME-x}.
	takesEmpty bool
	// needsFilter says that a value with special characters is refused, as in a template.
	needsFilter bool
	line        int
}

// These are the filters.
const (
	wordsFilter = "words"
	jsonFilter  = "json"
	rawFilter   = "raw"
)

// Problem is what is wrong on one line of a Text. An error of this package is a Problem, or a
// multierror of them.
type Problem struct {
	Line  int
	Cause error
}

func (p Problem) Error() string { return p.Cause.Error() }
func (p Problem) Unwrap() error { return p.Cause }

// mostProblems keeps the report on a wrong file short.
const mostProblems = 10

// Literal returns a Text that stands for s.
func Literal(s string) Text { return Text{[]part{{text: s}}} }

// String returns the text without its quotes, and with each ${} as it was written. A message may show it.
func (t Text) String() string { return join(t.parts) }

// Names returns the variables that the text refers to.
func (t Text) Names() (names []string) {
	for _, p := range t.parts {
		if p.kind == unexpanded {
			names = append(append(names, p.reference.name), p.reference.operand.Names()...)
		}
	}
	return names
}

// IsConstant reports whether the text refers to no variable, so that String is its value.
func (t Text) IsConstant() bool { return len(t.Names()) == 0 }

func join(parts []part) string {
	if len(parts) == 1 {
		return parts[0].text
	}
	var joined strings.Builder
	length := 0
	for _, p := range parts {
		length += len(p.text)
	}
	joined.Grow(length)
	for _, p := range parts {
		joined.WriteString(p.text)
	}
	return joined.String()
}

// LeadingName returns the name of a variable that s begins with, as a shell reads one, or "".
func LeadingName(s string) string {
	for i := range len(s) {
		c := s[i]
		mayBegin := c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		mayFollow := i > 0 && '0' <= c && c <= '9'
		if !mayBegin && !mayFollow {
			return s[:i]
		}
	}
	return s
}

// Split divides s at each of the separators that stands outside every ${}.
func Split(s, separators string) (parts []string) {
	start := 0
	for i := 0; i < len(s); i++ {
		if length := referenceLength(s[i:]); length > 0 {
			i += length - 1
		} else if strings.IndexByte(separators, s[i]) >= 0 {
			parts = append(parts, s[start:i])
			start = i + 1
		}
	}
	return append(parts, s[start:])
}

// deepest bounds the nesting of ${}, and with it the time that any source can take.
const deepest = 8

// referenceLength returns the length of the ${} that s begins with, or 0 if it begins with none.
func referenceLength(s string) int {
	if !strings.HasPrefix(s, "${") {
		return 0
	}
	for i, depth := 0, 0; i < len(s) && s[i] != '\n' && s[i] != '\r' && depth <= deepest; i++ {
		if strings.HasPrefix(s[i:], "${") {
			depth++
		} else if s[i] == '}' {
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}
