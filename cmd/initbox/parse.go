package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"
	"github.com/urfave/cli/v2"

	"initbox/internal/log"
	"initbox/internal/text"
	"initbox/reaper"
)

// syntax describes a command's arguments.
type syntax struct {
	name, summary, example string
	// operands stand for what follows the flags, in the help. Empty means that nothing may.
	operands string
	// defaultProgram, if it is given, makes a program among the operands needless.
	defaultProgram *option
	// prefix begins the names of its variables, if that is not just INITBOX_.
	prefix  string
	options []*option
}

const (
	variablePrefix   = "INITBOX_"
	workloadOperands = "-- PROGRAM [ARGUMENT...]"
)

// parse sets the options from args and the environment, and returns the operands.
func (s syntax) parse(args []string) ([]string, error) {
	var logging log.Options
	s.addOptions(logOptions(&logging))
	operands, err := s.collect(args)
	if errors.Is(err, errAnswered) {
		return nil, err
	}
	if err == nil {
		err = s.checkOperands(operands)
	}
	err = multierror.Append(s.resolve(), err).ErrorOrNil()
	log.Configure(logging)
	s.warnOfMisspeltVariables()
	return operands, err
}

// addOptions completes the options, and names the variable of each.
func (s *syntax) addOptions(more []*option) {
	s.options = append(s.options, more...)
	for _, o := range s.options {
		o.variable = cmp.Or(s.prefix, variablePrefix) + strings.ToUpper(strings.ReplaceAll(o.name, "-", "_"))
	}
}

// resolve sets each option from what was typed for it, its variable, or its default.
func (s syntax) resolve() error {
	var problems *multierror.Error
	for _, o := range s.options {
		problems = multierror.Append(problems, o.resolve()...)
	}
	return problems.ErrorOrNil()
}

// collect hands each option what was typed for it. It takes the steps of cli.App.Run by itself: that
// links text/template, whose reflection keeps every unused method, a quarter of the binary in all.
func (s syntax) collect(args []string) (operands []string, err error) {
	set := flag.NewFlagSet(s.name, flag.ContinueOnError)
	set.SetOutput(io.Discard)
	help, h, version := set.Bool("help", false, ""), set.Bool("h", false, ""), set.Bool("version", false, "")
	for _, o := range s.options {
		if err := cli.Flag(o).Apply(set); err != nil {
			return nil, err
		}
	}
	if err := set.Parse(args); err != nil {
		return nil, s.explain(err, args)
	}
	switch {
	case *help || *h:
		return nil, answer(s.help())
	case *version:
		return nil, answer(versionLine())
	}
	return cli.NewContext(nil, set, nil).Args().Slice(), nil
}

// explain rewords an error of package flag. That stops at an unknown flag, so we go on after it,
// to report the other errors too.
func (s syntax) explain(err error, args []string) error {
	if name, ok := strings.CutPrefix(err.Error(), "flag needs an argument: -"); ok {
		return fmt.Errorf(`--%s needs a value; see "initbox %s --help"`, name, s.name)
	}
	name, ok := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !ok {
		return fmt.Errorf(`%w; see "initbox %s --help"`, err, s.name)
	}
	rest := args[1+slices.IndexFunc(args, func(arg string) bool {
		typed, _, _ := strings.Cut(arg, "=")
		return typed == "-"+name || typed == "--"+name
	}):]
	if len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
		rest = rest[1:] // Its value, or else the program.
	}
	var others error
	// Without a "--" to end our flags, what follows may be the program's.
	if len(rest) < len(args) && (s.operands != workloadOperands || slices.Contains(rest, "--")) {
		_, others = s.collect(rest)
	}
	if errors.Is(others, errAnswered) {
		return others
	}
	return multierror.Append(s.unknownFlag(name), others)
}

func (s syntax) unknownFlag(name string) error {
	var names []string
	for _, o := range s.options {
		names = append(names, o.name)
	}
	if first, _, joined := strings.Cut(name, " "); joined && slices.Contains(names, first) {
		return fmt.Errorf("unknown flag %q; give --%s and its value as two arguments, or join them with =", "--"+name, first)
	}
	if meant := text.Closest(name, append(names, "help", "version")); meant != "" {
		return fmt.Errorf("unknown flag --%s; did you mean --%s?", name, meant)
	}
	return fmt.Errorf(`unknown flag --%s; see "initbox %s --help"`, name, s.name)
}

func (s syntax) checkOperands(operands []string) error {
	switch {
	case s.operands == workloadOperands && len(operands) == 0 && (s.defaultProgram == nil || !s.defaultProgram.IsSet()):
		return fmt.Errorf("no program to run; name one, as in %q", s.example)
	case s.operands == "" && len(operands) > 0:
		return fmt.Errorf("unexpected argument %q; %s takes only flags, as in %q", text.WithoutSecret(operands[0]), s.name, s.example)
	}
	return nil
}

// parseWorkload is parse for a command that runs a program. It takes over the signals first, so
// that none is lost meanwhile.
func (s syntax) parseWorkload(args []string) (*reaper.Reaper, reaper.Command, error) {
	r, cannotStart := reaper.New()
	operands, err := s.parse(args)
	return r, reaper.Command{Args: operands, Env: os.Environ()}, cmp.Or(err, cannotStart)
}
