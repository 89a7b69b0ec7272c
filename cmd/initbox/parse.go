package main

import (
	"cmp"
	"errors"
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

const workloadOperands = "-- PROGRAM [ARGUMENT...]"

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
	return operands, err
}

// addOptions completes the options, and names the variable of each.
func (s *syntax) addOptions(more []*option) {
	s.options = append(s.options, more...)
	for _, o := range s.options {
		o.variable = cmp.Or(s.prefix, "INITBOX_") + strings.ToUpper(strings.ReplaceAll(o.name, "-", "_"))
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

// collect has urfave/cli hand each option what was typed for it.
func (s syntax) collect(args []string) (operands []string, err error) {
	wantsHelp := false
	cli.HelpPrinter = func(io.Writer, string, any) { wantsHelp = true }
	cli.HelpFlag = &cli.BoolFlag{Name: "help", Aliases: []string{"h"}, Hidden: true}
	app := &cli.App{
		Name:            "initbox",
		Flags:           []cli.Flag{&cli.BoolFlag{Name: "version", Hidden: true}},
		HideHelpCommand: true, // Or it would run a workload named help.
		ExitErrHandler:  func(*cli.Context, error) {},
		OnUsageError:    func(_ *cli.Context, err error, _ bool) error { return s.explain(err, args) },
		Action: func(c *cli.Context) error {
			if operands = c.Args().Slice(); c.Bool("version") {
				return answer(versionLine())
			}
			return nil
		},
	}
	for _, o := range s.options {
		app.Flags = append(app.Flags, o)
	}
	err = app.Run(append([]string{s.name}, args...))
	// It takes an operand after --help for a topic that it does not have.
	if _, noSuchTopic := errors.AsType[cli.ExitCoder](err); wantsHelp || noSuchTopic {
		return nil, answer(s.help())
	}
	return operands, err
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
func (s syntax) parseWorkload(args []string, newReaper func() (*reaper.Reaper, error)) (*reaper.Reaper, reaper.Command, error) {
	r, cannotStart := newReaper()
	operands, err := s.parse(args)
	return r, reaper.Command{Args: operands, Env: os.Environ()}, cmp.Or(err, cannotStart)
}
