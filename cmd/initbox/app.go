package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"initbox/internal/text"
)

//go:generate go test -run TestReferenceHasEachCommandsFlags -update

// newCommands returns every command, in the order of the help.
func newCommands() []*command {
	return []*command{
		initCommand(), new(entrypointSettings).command(), execCommand(),
		healthCommand(), inspectCommand(), wrapCommand(), installCommand(), completionCommand(),
	}
}

// dispatchCommand runs the command that the first argument names. Without one, cli may print the help or the version.
func dispatchCommand(args []string) (status int, err error) {
	commands := newCommands()
	named := slices.IndexFunc(commands, func(c *command) bool { return len(args) > 0 && c.name == args[0] })
	if named >= 0 {
		return commands[named].execute(args[1:])
	}
	app := newApp(commands...)
	app.Version = versionOfBinary()
	app.Description = "Under the names tini, tini-static, docker-init, podman-init, dumb-init, entrypoint.sh,\n" +
		"docker-entrypoint.sh and uid_entrypoint.sh, it stands in for those programs.\n\nExamples:"
	app.Action = func(*cli.Context) error { return explainMissingCommand(commands, args) }
	app.OnUsageError = func(ctx *cli.Context, _ error, _ bool) error { return app.Action(ctx) }
	app.CommandNotFound = func(ctx *cli.Context, _ string) { _ = cli.ShowAppHelp(ctx) } // It never fails.
	for i, c := range commands {
		app.Description += "\n  " + c.example
		app.Commands[i].Action = app.Action // cli would take "initbox -- init" for that command.
	}
	app.Commands = append(app.Commands, &cli.Command{Name: "version", Hidden: true, Action: showVersion})
	return 0, runApp(app, args)
}

// newApp returns an app of the given commands. cli prepares the help of every flag at each start,
// so a command that is about to run gets an app to itself.
func newApp(commands ...*command) *cli.App {
	app := &cli.App{
		Name:      "initbox",
		Usage:     "keeps a container from running out of PIDs, and says who is to blame",
		UsageText: "initbox COMMAND [FLAGS] [" + workloadOperands + "]",
		// By default cli would exit by itself, before the log has been written.
		ExitErrHandler: func(*cli.Context, error) {},
		// Without a time, cli would stat the binary's path, which may be on a hung mount.
		Compiled: time.Unix(0, 0),
	}
	for _, c := range commands {
		app.Commands = append(app.Commands, c.cliCommand())
	}
	return app
}

// runApp fails if a text that cli has printed was lost, which cli itself ignores.
func runApp(app *cli.App, args []string) error {
	out := standardOutput()
	app.Writer = out
	cli.VersionPrinter = func(*cli.Context) { _ = out.print(versionLine()) }
	err := app.Run(append([]string{app.Name}, args...))
	return cmp.Or(err, out.lost)
}

func showVersion(ctx *cli.Context) error {
	cli.ShowVersion(ctx)
	return nil
}

func explainMissingCommand(commands []*command, args []string) error {
	if len(args) == 0 {
		return errors.New(`no command given; see "initbox --help"`)
	}
	var names []string
	for _, c := range commands {
		names = append(names, c.name)
	}
	slices.Sort(names)
	if meant := text.Closest(args[0], append(names, "--help", "--version")); meant != "" && args[0] != "--" {
		return fmt.Errorf("unknown command %q; did you mean %q?", args[0], meant)
	}
	return fmt.Errorf(`unknown command %q; the command comes first, as in "initbox init -- PROGRAM"; see "initbox --help"`, args[0])
}
