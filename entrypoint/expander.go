package entrypoint

import (
	"cmp"
	"errors"
	"strings"

	"github.com/hashicorp/go-multierror"

	"initbox/internal/expand"
)

// A term is the value of a flag, or a part of that value, before and after its ${} are expanded. Any
// variable may hold a secret, so messages show a term as it was written and never its text.
type term struct{ written, text string }

func (t term) String() string { return t.written }

// hidden reports whether the text comes from a variable. If so, no message may show anything derived
// from the text, such as a host name or a uid.
func (t term) hidden() bool { return t.written != t.text }

// expander turns values into terms. A value is split before it is expanded, so that nothing in a
// variable can act as syntax.
type expander struct {
	// on is --expand. Without it, a ${} is plain text.
	on bool
	// lookup is nil when values are only validated.
	lookup expand.Lookup
	// lenient keeps a ${} of an unknown form as text, and does not call it an error.
	lenient bool
}

// errNotYet says that a value cannot be validated any further until its variables are known.
var errNotYet = errors.New("not known yet")

func (s *startup) expander() expander { return expander{on: s.Expand, lookup: s.lookup} }

// lookup returns a variable of the workload's. While the plan is made, HOME is what it will be at this step.
func (s *startup) lookup(name string) (string, bool) {
	if name == "HOME" && s.planned.home != "" {
		return s.planned.home, true
	}
	return s.env.Lookup(name)
}

// applies reports whether written has a ${} that x would expand.
func (x expander) applies(written string) bool { return x.on && expand.Has(written) }

func (x expander) term(written string) (term, error) {
	terms, err := x.terms(written)
	return terms[0], err
}

// terms expands each string. It returns a term for each, even beside an error.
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

// fields splits a value at its colons, except for a colon inside a ${} that will be expanded.
func (x expander) fields(written string) []string {
	if x.on {
		return expand.Split(written, ":")
	}
	return strings.Split(written, ":")
}

// A parser reads the value of a flag.
type parser[T any] func(x expander, value string) (T, error)

// validator makes a step's validate function from a parser. A value passes if only its variables could make it bad.
func validator[T any](parse parser[T]) func(expander, string) error {
	return func(x expander, value string) error {
		if _, err := parse(x, value); err != errNotYet {
			return err
		}
		return nil
	}
}

// withParsed returns a function for an action's check or do, which parses value and calls use with the result.
// It parses at each call, since a hook may have set the value's variables meanwhile.
func withParsed[T any](s *startup, parse parser[T], value string, use func(T) error) func() error {
	return func() error {
		parsed, err := parse(s.expander(), value)
		if err != nil {
			return asBadValue(err)
		}
		return use(parsed)
	}
}

// parseOnly is the use for a check that only parses.
func parseOnly[T any](T) error { return nil }
