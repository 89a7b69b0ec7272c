package main

import (
	"cmp"

	"github.com/urfave/cli/v2"
)

// cliFlag returns the flag through which cli parses and documents the option.
//
// The flag only collects text, and has no EnvVars. cli would stop at the first bad value, and at a
// bad variable even when a flag overrides it, so option.resolve reads the values afterwards.
func (o *option) cliFlag() cli.Flag {
	flag := &cli.GenericFlag{
		Name: o.name, Category: cmp.Or(o.category, "Flags"), Usage: o.help, DefaultText: o.byDefault, TakesFile: true,
		Value: &flagValue{Placeholder: o.placeholder, Variable: o.variable, Repeatable: o.split != nil, typed: &o.typed},
	}
	if o.placeholder == "" {
		return switchFlag{flag}
	}
	return flag
}

// switchFlag needs no value. Unlike a cli.BoolFlag, it also takes one such as "yes" or "off".
type switchFlag struct{ *cli.GenericFlag }

func (switchFlag) TakesValue() bool { return false }

// flagValue collects what is typed for a flag. The exported fields are for the help's template.
type flagValue struct {
	Placeholder, Variable string
	Repeatable            bool
	typed                 *[]string
}

// Set takes an empty value for unset.
func (v *flagValue) Set(value string) error {
	if value != "" {
		*v.typed = append(*v.typed, value)
	}
	return nil
}

func (*flagValue) String() string { return "" }

// IsBoolFlag tells package flag not to take the next argument for the value of a switch.
func (v *flagValue) IsBoolFlag() bool { return v.Placeholder == "" }
