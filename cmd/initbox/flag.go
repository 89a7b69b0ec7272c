package main

import (
	"cmp"
	"flag"

	"github.com/urfave/cli/v2"
)

// optionFlag is the flag through which cli parses and documents an option.
type optionFlag struct {
	cli.GenericFlag
	// The help's template reads these three.
	Placeholder           string
	Repeatable, Elsewhere bool

	option *option
	names  []string
}

func (o *option) cliFlag() cli.Flag {
	return &optionFlag{
		GenericFlag: cli.GenericFlag{
			Name: o.name, Category: cmp.Or(o.category, "Flags"), Usage: o.help, DefaultText: o.byDefault, EnvVars: []string{o.variable},
		},
		Placeholder: o.placeholder, Repeatable: o.split != nil, Elsewhere: o.isExplainedElsewhere, option: o, names: []string{o.name},
	}
}

// Apply has the flag only collect what is typed, for option.resolve to read afterwards. cli's own
// Apply would stop at the first bad value, and at a bad variable even when a flag overrides it.
func (f *optionFlag) Apply(set *flag.FlagSet) error {
	define := set.BoolFunc
	if f.TakesValue() {
		define = set.Func
	}
	define(f.Name, f.Usage, func(value string) error {
		f.option.typed = append(f.option.typed, value)
		return nil
	})
	return nil
}

// TakesValue is false for a switch, which has a value only after an equals sign, as in --group=no.
func (f *optionFlag) TakesValue() bool { return f.Placeholder != "" }

// Names and String replace cli's, which run a regular expression for each flag several times at
// each start. That takes half a millisecond.
func (f *optionFlag) Names() []string { return f.names }

func (f *optionFlag) String() string { return f.Name }

// hiddenSwitch is a cli.BoolFlag that the help does not list, and that runs no regular expression.
type hiddenSwitch string

func (s hiddenSwitch) Apply(set *flag.FlagSet) error {
	set.Bool(string(s), false, "")
	return nil
}

func (s hiddenSwitch) Names() []string { return []string{string(s)} }
func (s hiddenSwitch) String() string  { return string(s) }

// IsSet is false, since cli asks it only to learn whether a variable has set the flag.
func (hiddenSwitch) IsSet() bool { return false }
