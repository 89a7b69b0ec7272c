package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/hashicorp/go-multierror"
	"github.com/urfave/cli/v2"

	"initbox/internal/log"
	"initbox/internal/text"
	"initbox/reaper"
)

// A command describes one of initbox's commands. It has either run or supervise.
type command struct {
	name, usage, description, example string
	// operands stand in the help for what follows the flags. Empty means that nothing may follow.
	operands string
	// prefix begins the names of the command's variables. Empty means INITBOX_.
	prefix string
	// ownOptions returns the command's options, but for those of the log, which every command has.
	ownOptions func() []*option

	// run does the work of a command that starts no program.
	run func(operands []string) (status int, err error)
	// supervise does the work of a command whose operands are a program and its arguments.
	supervise func(*reaper.Reaper, reaper.Command) (status int, err error)

	// hasDefaultProgram, if it is set, tells whether the options name a program, so that the operands need not.
	hasDefaultProgram func() bool
	// check, if it is set, looks at the options together, and adds to the problems that were found so far.
	check func(problems error) error
	// isStart says that the command may start a container, and so refuses a variable that no command reads.
	// A probe or a plugin only warns, since its failure would harm a container that is running well.
	isStart bool
	// failureStatus, unless it is 0, is the status for every error.
	failureStatus int

	// The fields below belong to one run.
	options []*option
	logging log.Options
	status  int
}

const (
	variablePrefix   = "INITBOX_"
	workloadOperands = "-- PROGRAM [ARGUMENT...]"
)

// execute has cli parse args, and run the command.
func (c *command) execute(args []string) (status int, err error) {
	if c.supervise != nil {
		// The signals are taken over first, so that none is lost while the arguments are parsed. The help
		// needs no reaper, so an error is left to the second call, in start.
		_, _ = reaper.New()
	}
	app := newApp(c)
	// cli takes a word after --help for a topic.
	app.CommandNotFound = func(ctx *cli.Context, _ string) { _ = cli.ShowCommandHelp(ctx, c.name) }
	app.Commands[0].OnUsageError = func(_ *cli.Context, err error, _ bool) error {
		return multierror.Append(c.resolve(), c.explainUsage(err, args))
	}
	err = runApp(app, append([]string{c.name}, args...))
	if err != nil && c.failureStatus != 0 {
		return c.failureStatus, err
	}
	return c.status, err
}

// defineOptions makes the command's options, and names the variable of each.
func (c *command) defineOptions() {
	c.options = append(c.ownOptions(), logOptions(&c.logging)...)
	for _, o := range c.options {
		o.variable = cmp.Or(c.prefix, variablePrefix) + strings.ToUpper(strings.ReplaceAll(o.name, "-", "_"))
	}
}

func (c *command) cliCommand() *cli.Command {
	c.defineOptions()
	var flags []cli.Flag
	for _, o := range c.options {
		flags = append(flags, o.cliFlag())
	}
	return &cli.Command{
		Name: c.name, Usage: c.usage, ArgsUsage: c.operands, Description: c.description + "\n\nExample:\n  " + c.example,
		Flags: append(flags, &cli.BoolFlag{Name: "version", Hidden: true}), Action: c.action,
		// cli's help command would take the place of a program that is named "help" or "h".
		HideHelpCommand: true,
	}
}

// action runs when cli has handed each option what was typed for it.
func (c *command) action(ctx *cli.Context) error {
	if ctx.Bool("version") {
		return showVersion()
	}
	operands := ctx.Args().Slice()
	err := multierror.Append(c.resolve(), c.checkOperands(operands), c.checkVariables()).ErrorOrNil()
	if c.check != nil {
		err = c.check(err)
	}
	if err == nil {
		c.status, err = c.start(operands)
	}
	return err
}

// resolve sets the options and the log, and returns the errors of all bad values together.
func (c *command) resolve() error {
	var problems *multierror.Error
	for _, o := range c.options {
		problems = multierror.Append(problems, o.resolve()...)
	}
	log.Configure(c.logging)
	return problems.ErrorOrNil()
}

func (c *command) start(operands []string) (status int, err error) {
	if c.run != nil {
		return c.run(operands)
	}
	r, err := reaper.New()
	if err != nil {
		return 0, err
	}
	return c.supervise(r, reaper.Command{Args: operands, Env: os.Environ()})
}

func (c *command) checkOperands(operands []string) error {
	needsProgram := c.supervise != nil && (c.hasDefaultProgram == nil || !c.hasDefaultProgram())
	switch {
	case needsProgram && len(operands) == 0:
		return fmt.Errorf("no program to run; name one, as in %q", c.example)
	case c.operands == "" && len(operands) > 0:
		return fmt.Errorf("unexpected argument %q; %s takes only flags, as in %q", text.WithoutSecret(operands[0]), c.name, c.example)
	}
	return nil
}
