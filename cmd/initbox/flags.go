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
		// cli gives the flag's values to Destination. It gives the variable's to Value, which we do not need.
		EnvVars: []string{o.variable}, Destination: o, Value: new(option),
	}}
}

func (o *option) usage() string {
	if o.split != nil {
		return o.help + "; repeatable"
	}
	return o.help
}

// Set makes an option a cli.Generic, together with String.
func (o *option) Set(value string) error {
	o.typed = append(o.typed, value)
	return nil
}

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

// adviceOnFlags returns the way out of a usage error. cli does not tell which of args it has refused, so the
// advice is about the first one that looks like a mistyped flag.
func (c *command) adviceOnFlags(args []string) string {
	names := []string{"help", "version"}
	for _, o := range c.options {
		names = append(names, o.name)
	}
	for _, arg := range args {
		if arg == "--" {
			break
		}
		typed, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if !strings.HasPrefix(arg, "-") || slices.Contains(names, typed) {
			continue
		}
		if name, _, _ := strings.Cut(typed, " "); slices.Contains(names, name) {
			return fmt.Sprintf("give --%s and its value as two arguments, or join them with =", name)
		}
		if meant := text.Closest(typed, names); meant != "" && len(typed) > 1 {
			return fmt.Sprintf("did you mean --%s?", meant)
		}
	}
	return fmt.Sprintf(`see "initbox %s --help"`, c.name)
}
