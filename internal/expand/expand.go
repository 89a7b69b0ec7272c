// Package expand implements initbox's ${}: ${NAME}, ${NAME:-default} and ${NAME:?message}, with
// $${ for a literal ${. It also splits text that may hold these references.
//
// A variable's value is only ever copied. It is not expanded again, and no error holds any part of it.
package expand

import (
	"errors"
	"fmt"
	"strings"
)

const (
	opening, escape = "${", "$${"
	// deepest bounds the nesting of defaults, and with it the time that any source can take.
	deepest = 8
	// largestResult bounds the memory, since a short source can name a long value many times.
	largestResult = 16 << 20
	mostErrors    = 10
)

// Lookup returns the value of a variable, and whether it is set.
type Lookup func(name string) (string, bool)

// Problem is what is wrong with a ${} on one line.
type Problem struct {
	Line  int
	Cause error
}

var (
	errUnclosed = errors.New("a ${ is not closed on its line, or is nested too deeply; end it with }, or write $${ for a literal ${")
	errForm     = errors.New("a ${} is none of ${NAME}, ${NAME:-default} and ${NAME:?message}; write $${ for a literal ${")
	errTooLarge = errors.New("the result is over 16 MiB; have the program read the large values from files")
)

// Has reports whether Text could change source, or fail on it.
func Has(source string) bool { return strings.Contains(source, opening) }

// Text returns source with each ${} replaced, or its first few problems. With a nil lookup it only
// returns the problems that source has whatever the variables are.
func Text(source string, lookup Lookup) (string, []Problem) {
	return (&expansion{lookup: lookup}).all(source)
}

// Leniently is Text for a source that another program may expand too. It leaves as it is each ${}
// that is none of our forms.
func Leniently(source string, lookup Lookup) (string, []Problem) {
	return (&expansion{lookup: lookup, lenient: true}).all(source)
}

// LeavesEmpty reports whether any ${} that is used in source, even within a default, stands for nothing.
func LeavesEmpty(source string, lookup Lookup) bool {
	e := expansion{lookup: lookup}
	e.all(source)
	return e.metEmpty
}

// expansion is the state of the work on one source.
type expansion struct {
	lookup  Lookup
	lenient bool
	result  strings.Builder
	// metEmpty says that a ${} has stood for nothing.
	metEmpty bool
}

func (e *expansion) all(source string) (string, []Problem) {
	var problems []Problem
	for line, rest := 1, source; rest != "" && len(problems) < mostErrors; {
		after, err := e.next(rest, e.lookup != nil)
		line += strings.Count(rest[:len(rest)-len(after)], "\n") // No ${} spans lines.
		rest = after
		if err != nil {
			problems = append(problems, Problem{line, err})
		}
		if err == errTooLarge {
			break
		}
	}
	if problems != nil {
		return "", problems
	}
	return e.result.String(), nil
}

// next expands s up to the end of its first ${}, and returns the rest. With used false, as in a default
// that is not needed, next only checks the form.
func (e *expansion) next(s string, used bool) (rest string, err error) {
	at := strings.Index(s, opening)
	switch {
	case at < 0:
		return "", e.write(s, used)
	case strings.HasSuffix(s[:at+len(opening)], escape):
		return s[at+len(opening):], e.write(s[:at]+"{", used)
	}
	length := ReferenceLength(s[at:])
	if length == 0 && e.lenient {
		return s[at+len(opening):], e.write(s[:at+len(opening)], used)
	}
	if length == 0 {
		return s[at+len(opening):], errUnclosed
	}
	rest = s[at+length:]
	if err := e.write(s[:at], used); err != nil {
		return rest, err
	}
	before := e.result.Len()
	err = e.replace(s[at+len(opening):at+length-1], used)
	if used && err == nil && e.result.Len() == before {
		e.metEmpty = true
	}
	return rest, err
}

// replace writes what the inside of a ${} stands for.
func (e *expansion) replace(inside string, used bool) (err error) {
	name, operation, hasOperation := strings.Cut(inside, ":")
	fallback, hasDefault := strings.CutPrefix(operation, "-")
	message, demands := strings.CutPrefix(operation, "?")
	knownOperation := !hasOperation || hasDefault || demands
	if !isName(name) || !knownOperation {
		if e.lenient {
			return e.write(opening+inside+"}", used)
		}
		return errForm
	}
	value, set := "", false
	if used {
		value, set = e.lookup(name)
	}
	for hasDefault && fallback != "" && err == nil {
		fallback, err = e.next(fallback, used && value == "")
	}
	switch {
	case err != nil || !used:
		return err
	case demands && value == "" && message != "":
		return fmt.Errorf("%s is not set or is empty: %s", name, message)
	case demands && value == "":
		return fmt.Errorf("%s is not set or is empty; set it", name)
	case !set && !hasDefault:
		return fmt.Errorf("%s is not set; set it, give a default as in ${%[1]s:-value}, or write $${ for a literal ${", name)
	}
	return e.write(value, used)
}

func (e *expansion) write(s string, used bool) error {
	if !used {
		return nil
	}
	if e.result.Len()+len(s) > largestResult {
		return errTooLarge
	}
	e.result.WriteString(s)
	return nil
}

// ReferenceLength returns the length of the ${} that s begins with, or 0 if it begins with none.
func ReferenceLength(s string) int {
	if !strings.HasPrefix(s, opening) {
		return 0
	}
	for i, depth := 0, 0; i < len(s) && s[i] != '\n' && s[i] != '\r' && depth <= deepest; i++ {
		if strings.HasPrefix(s[i:], opening) {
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

func isName(s string) bool { return s != "" && LeadingName(s) == s }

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
