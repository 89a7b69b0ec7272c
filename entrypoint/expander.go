package entrypoint

import (
	"cmp"
	"errors"
	"strings"

	"github.com/hashicorp/go-multierror"

	"initbox/internal/expand"
)

// A term is a value, or a part of one. Any variable may hold a secret, so a term prints as it was
// written, and the text that it expands to is only for use.
type term struct{ written, text string }

func (t term) String() string { return t.written }

// hidden says that no message may hold what was made of the text either.
func (t term) hidden() bool { return t.written != t.text }

// expander reads values. It divides them first, so that nothing in a variable can act as syntax.
type expander struct {
	on bool
	// lookup is nil when values are only validated.
	lookup expand.Lookup
	// lenient leaves a ${} that is not of our syntax as it is.
	lenient bool
}

// errNotYet ends the validation of a value whose rest depends on a variable.
var errNotYet = errors.New("not known yet")

func (s *startup) expander() expander { return expander{on: s.Expand, lookup: s.lookup} }

func (s *startup) lookup(name string) (string, bool) {
	if name == "HOME" && s.foreseen.home != "" {
		return s.foreseen.home, true
	}
	return s.env.Lookup(name)
}

func (x expander) applies(written string) bool { return x.on && expand.Has(written) }

func (x expander) term(written string) (term, error) {
	terms, err := x.terms(written)
	return terms[0], err
}

// terms returns one for each that was written, even with errors.
func (x expander) terms(written ...string) (terms []term, err error) {
	expandText := expand.Text
	if x.lenient {
		expandText = expand.Leniently
	}
	var all *multierror.Error
	for _, w := range written {
		t := term{w, w}
		if x.applies(w) {
			var problems []expand.Problem
			t.text, problems = expandText(w, x.lookup)
			for _, problem := range problems {
				all = multierror.Append(all, problem.Cause)
			}
			if x.lookup == nil {
				err = errNotYet
			}
		}
		terms = append(terms, t)
	}
	return terms, cmp.Or(all.ErrorOrNil(), err)
}

// fields divides a value at its colons.
func (x expander) fields(written string) []string {
	if x.on {
		return expand.Split(written, ":")
	}
	return strings.Split(written, ":")
}

// A parser reads the value of a flag.
type parser[T any] func(x expander, value string) (T, error)

// validator returns a function that reports whether parse accepts a value, as far as that can be told without the variables.
func validator[T any](parse parser[T]) func(expander, string) error {
	return func(x expander, value string) error {
		if _, err := parse(x, value); err != errNotYet {
			return err
		}
		return nil
	}
}

// with returns a part of an action that reads value anew each time, since a hook may have set its
// variables meanwhile, and hands the result to use.
func with[T any](s *startup, parse parser[T], value string, use func(T) error) func() error {
	return func() error {
		parsed, err := parse(s.expander(), value)
		if err != nil {
			return asBadValue(err)
		}
		return use(parsed)
	}
}

func nothingMore[T any](T) error { return nil }
