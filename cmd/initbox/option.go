package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"initbox/cmd/initbox/internal/values"
	"initbox/internal/log"
	"initbox/internal/text"
)

// option is a flag with its variable. As a cli.Flag it only collects what was typed. The values are
// read afterwards, so that all bad ones can be reported together.
type option struct {
	name string
	// placeholder stands for the value in the help. An option without one is a switch.
	placeholder string
	help        string
	// heading names its group in the help.
	heading string
	// byDefault is applied as if it had been typed, so the help cannot disagree with the code.
	byDefault string
	// split makes the option repeatable, and divides its variable into several values.
	split func(string) []string
	set   func(string) error

	variable string
	typed    []string
}

// into returns a set function that stores what parse makes of a value.
func into[T any](target *T, parse func(string) (T, error)) func(string) error {
	return func(s string) (err error) {
		*target, err = parse(s)
		return err
	}
}

// onto is into for a repeatable option.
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

// given returns the values that the user gave, and where. Empty means unset.
func (o *option) given() (given []string, source string) {
	switch value := os.Getenv(o.variable); {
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

// effective is given, or else the default.
func (o *option) effective() (values []string, source string) {
	if values, source = o.given(); len(values) == 0 && o.byDefault != "" {
		values = []string{o.byDefault}
	}
	return values, source
}

// resolve sets the option, and returns an error for each bad value.
func (o *option) resolve() (problems []error) {
	given, source := o.effective()
	for _, value := range given {
		err := o.set(value)
		if value == "--" {
			err = errors.New("the value is missing")
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("bad value %q for %s: %w", text.WithoutSecret(value), source, err))
		}
	}
	return problems
}

// Apply implements cli.Flag.
func (o *option) Apply(set *flag.FlagSet) error {
	define := set.Func
	if o.placeholder == "" {
		define = set.BoolFunc
	}
	define(o.name, o.help, func(value string) error {
		if value != "" {
			o.typed = append(o.typed, value)
		}
		return nil
	})
	return nil
}

// Names implements cli.Flag.
func (o *option) Names() []string { return []string{o.name} }

// IsSet implements cli.Flag.
func (o *option) IsSet() bool {
	given, _ := o.given()
	return len(given) > 0
}

// String is the option's entry in the help.
func (o *option) String() string {
	help := o.help
	if o.split != nil {
		help += "; repeatable"
	}
	if o.byDefault != "" {
		help += " (default: " + o.byDefault + ")"
	}
	return fmt.Sprintf("  %-30s %s\n      %s", "--"+o.name+" "+o.placeholder, o.variable, help)
}

func logOptions(o *log.Options) []*option {
	return []*option{
		{name: "verbose", help: "tell each step on standard error", set: func(s string) error {
			verbose, err := values.Bool(s)
			if verbose {
				o.Level = log.Info
			}
			return err
		}},
		{name: "log-format", placeholder: "FORMAT", help: "text or json", byDefault: "text", set: func(s string) error {
			if o.JSON = strings.EqualFold(s, "json"); !o.JSON && !strings.EqualFold(s, "text") {
				return errors.New("use text or json")
			}
			return nil
		}},
	}
}
