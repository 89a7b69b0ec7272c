package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"initbox/cmd/initbox/internal/values"
	"initbox/internal/log"
	"initbox/internal/text"
)

// An option is one setting of a command. It is given by a flag, or else by a variable.
type option struct {
	name string
	// help names the value between backticks, as cli wants it. An option whose help names none is a switch.
	// docs/reference.md is generated from it.
	help string
	// category is the option's heading in the help.
	category string
	// byDefault is applied as if it had been typed, so the help cannot disagree with the code.
	byDefault string
	// split makes the option repeatable, and divides its variable into several values.
	split func(string) []string
	// checkSplit, if it is set, refuses a value that split could not be sure of.
	checkSplit func(string) error
	// hide, if it is set, takes the place of text.WithoutSecret when a value is shown.
	hide func(string) string
	// isExplainedElsewhere leaves the option out of the command's help.
	isExplainedElsewhere bool
	// set parses one value, and stores the result.
	set func(string) error

	variable string
	// typed are the values that the flag was given.
	typed []string
}

// named returns the option with a name, which must be among options.
func named(options []*option, name string) *option {
	return options[slices.IndexFunc(options, func(o *option) bool { return o.name == name })]
}

// under puts options into a category of the help.
func under(category string, options ...*option) []*option {
	for _, o := range options {
		o.category = category
	}
	return options
}

// into returns a set function that stores what parse makes of a value.
func into[T any](target *T, parse func(string) (T, error)) func(string) error {
	return func(s string) (err error) {
		*target, err = parse(s)
		return err
	}
}

// onto returns the set function of a repeatable option, which adds what parse makes of a value to a list.
func onto[T any](list *[]T, parse func(string) (T, error)) func(string) error {
	return func(s string) error {
		value, err := parse(s)
		*list = append(*list, value)
		return err
	}
}

func anyText(s string) (string, error) { return s, nil }

// checked returns a parser of text that passes check.
func checked(check func(string) error) func(string) (string, error) {
	return func(s string) (string, error) { return s, check(s) }
}

// given returns the values that the user gave, and the flag or variable that they came from.
func (o *option) given() (given []string, source string) {
	value := os.Getenv(o.variable)
	switch {
	case len(o.typed) > 0 && o.split == nil:
		return o.typed[len(o.typed)-1:], "--" + o.name
	case len(o.typed) > 0:
		return o.typed, "--" + o.name
	case strings.TrimSpace(value) == "":
		return nil, ""
	case o.split == nil:
		return []string{strings.TrimSpace(value)}, o.variable
	default:
		return o.split(value), o.variable
	}
}

func (o *option) isGiven() bool {
	given, _ := o.given()
	return len(given) > 0
}

// effective returns the values that the user gave, or else the default.
func (o *option) effective() (values []string, source string) {
	values, source = o.given()
	if len(values) == 0 && o.byDefault != "" {
		values = []string{o.byDefault}
	}
	return values, source
}

// resolve sets the option, and returns an error for each bad value.
func (o *option) resolve() (problems []error) {
	given, source := o.effective()
	for _, value := range given {
		err := o.set(value)
		if o.checkSplit != nil && source == o.variable && err == nil {
			err = o.checkSplit(value)
		}
		if value == "--" {
			err = errors.New("the value is missing")
		} else if strings.TrimSpace(value) == "" { // A script's variable was not set, and to go on would leave root, say.
			err = errors.New("the value is empty; give one, or leave the flag out")
		}
		if err != nil {
			problems = append(problems, o.badValue(value, source, err))
		}
	}
	return problems
}

func (o *option) badValue(value, source string, cause error) error {
	if several, ok := errors.AsType[*multierror.Error](cause); ok { // A value is short, so its first problem is enough.
		cause = several.Errors[0]
	}
	return fmt.Errorf("bad value %q for %s: %w", o.shown(value), source, cause)
}

func (o *option) shown(value string) string {
	if o.hide != nil {
		return o.hide(value)
	}
	return text.WithoutSecret(value)
}

func logOptions(o *log.Options) []*option {
	setVerbose := func(s string) error {
		verbose, err := values.Bool(s)
		if verbose {
			o.Level = log.Info
		}
		return err
	}
	setFormat := func(s string) error {
		o.JSON = strings.EqualFold(s, "json")
		if !o.JSON && !strings.EqualFold(s, "text") {
			return errors.New("use text or json")
		}
		return nil
	}
	return under("Logging",
		&option{name: "verbose", help: "tell each step on standard error", set: setVerbose},
		&option{name: "log-format", help: "log in `FORMAT`: text or json", byDefault: "text", set: setFormat},
	)
}
