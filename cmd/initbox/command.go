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
	// unparsed are the arguments that cli was last given to parse.
	unparsed []string
	// usageErrors are the unknown flags and missing values that cli has met.
	usageErrors []error
	reaper      *reaper.Reaper
	// reaperErr is reported only if the arguments are good, since the help needs no reaper.
	reaperErr error
	status    int
}

const (
	variablePrefix   = "INITBOX_"
	workloadOperands = "-- PROGRAM [ARGUMENT...]"
)

// execute has cli parse args, and run the command.
func (c *command) execute(args []string) (status int, err error) {
	if c.supervise != nil {
		// The signals are taken over first, so that none is lost while the arguments are parsed.
		c.reaper, c.reaperErr = reaper.New()
	}
	c.unparsed = args
	app := newApp(c)
	err = app.Run(append([]string{app.Name, c.name}, args...))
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
	flags := helpFlags()
	for _, o := range c.options {
		flags = append(flags, o.cliFlag())
	}
	return &cli.Command{
		Name: c.name, Usage: c.usage, Description: c.description, UsageText: c.example, ArgsUsage: c.operands,
		Flags: flags, Action: c.action, OnUsageError: c.onUsageError,
		CustomHelpTemplate: commandHelp,
		// cli's help command would take the place of a program that is named "help" or "h".
		HideHelp: true,
	}
}

// action runs when cli has handed each option what was typed for it.
func (c *command) action(ctx *cli.Context) (err error) {
	switch {
	case ctx.Bool("help") || ctx.Bool("h"):
		return showCommandHelp(ctx.Command)
	case ctx.Bool("version"):
		return showVersion(ctx)
	}
	operands := ctx.Args().Slice()
	if err := c.settle(operands); err != nil {
		return err
	}
	switch {
	case c.run != nil:
		c.status, err = c.run(operands)
	case c.reaperErr != nil:
		err = c.reaperErr
	default:
		c.status, err = c.supervise(c.reaper, reaper.Command{Args: operands, Env: os.Environ()})
	}
	return err
}

// settle sets the options and the log, and returns all the problems of the arguments and variables together.
func (c *command) settle(operands []string) error {
	problems := multierror.Append(resolveAll(c.options), c.usageErrors...)
	if len(c.usageErrors) == 0 { // After a usage error, nobody knows which words are the operands.
		problems = multierror.Append(problems, c.checkOperands(operands))
	}
	log.Configure(c.logging)
	problems = multierror.Append(problems, c.checkVariables())
	if c.check != nil {
		return c.check(problems.ErrorOrNil())
	}
	return problems.ErrorOrNil()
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
