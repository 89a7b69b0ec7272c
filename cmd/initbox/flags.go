package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"initbox/internal/text"
)

// cliFlag returns a flag that only collects text, for option.resolve to read afterwards. A flag that parsed its
// values would stop cli at the first bad one, and at a bad variable even when a flag overrides it.
func (o *option) cliFlag() cli.Flag {
	return &optionFlag{isSwitch: o.IsBoolFlag(), names: []string{o.name}, GenericFlag: cli.GenericFlag{
		Name: o.name, Category: cmp.Or(o.category, "Flags"), Usage: o.usage(), DefaultText: o.byDefault, Hidden: o.isExplainedElsewhere,
		// cli calls Set on Destination for each typed value, and on Value for the variable. option.given reads the
		// variable itself, as it must under a drop-in name, so Value is a dummy.
		EnvVars: []string{o.variable}, Destination: o, Value: new(option),
	}}
}

func (o *option) usage() string {
	if o.split != nil {
		return o.help + "; repeatable"
	}
	return o.help
}

// Set records a typed value.
func (o *option) Set(value string) error {
	o.typed = append(o.typed, value)
	return nil
}

// String is the default that cli shows for an option without one.
func (o *option) String() string { return "" }

// IsBoolFlag reports whether the option is a switch, which has a value only after an equals sign.
func (o *option) IsBoolFlag() bool { return !strings.Contains(o.help, "`") }

// optionFlag amends a cli.GenericFlag in two ways.
type optionFlag struct {
	cli.GenericFlag
	isSwitch bool
	names    []string
}

// TakesValue and String have the help show a switch without a value. A cli.BoolFlag would refuse --group=no.
func (f *optionFlag) TakesValue() bool { return !f.isSwitch }

func (f *optionFlag) String() string { return cli.FlagStringer(f) }

// Names spares each start a regular expression for every pair of flags, which would add a fifth to its time.
func (f *optionFlag) Names() []string { return f.names }

// explainUsage adds the way out to an error of cli's, which ends with the flag that it is about.
func (c *command) explainUsage(refusal error, args []string) error {
	names := []string{"help", "version"}
	for _, o := range c.options {
		names = append(names, o.name)
	}
	for _, arg := range args {
		typed, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if !strings.HasSuffix(refusal.Error(), " -"+typed) || slices.Contains(names, typed) {
			continue
		}
		if name, _, _ := strings.Cut(typed, " "); slices.Contains(names, name) { // The refusal would show the value.
			return fmt.Errorf("--%s and its value are one argument; give them as two arguments, or join them with =", name)
		}
		if meant := text.Closest(typed, names); meant != "" {
			return fmt.Errorf("%w; did you mean --%s?", refusal, meant)
		}
	}
	return fmt.Errorf(`%w; see "initbox %s --help"`, refusal, c.name)
}
