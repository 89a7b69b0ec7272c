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

// dispatchCommand runs the command that the first argument names. It gives cli no other first argument to
// choose by, since cli would answer "initbox -v health" with the version, and with status 0.
func dispatchCommand(args []string) (status int, err error) {
	if len(args) == 0 {
		return 0, errors.New(`no command given; see "initbox --help"`)
	}
	commands := newCommands()
	if c := commandNamed(commands, args); c != nil {
		return c.execute(args[1:])
	}
	switch args[0] {
	case "help", "--help", "-help", "-h":
		return showHelp(commands, args[1:])
	case "version", "--version", "-version":
		return 0, showVersion()
	}
	return 0, unknownCommand(commands, args[0])
}

// commandNamed returns the command that args begin with, or nil.
func commandNamed(commands []*command, args []string) *command {
	for _, c := range commands {
		if len(args) > 0 && c.name == args[0] {
			return c
		}
	}
	return nil
}

const appDescription = `"initbox COMMAND --help" lists a command's flags, and "initbox --version" the version.
Under the names tini, tini-static, docker-init, podman-init, dumb-init, entrypoint.sh,
docker-entrypoint.sh and uid_entrypoint.sh, it stands in for those programs.

Examples:`

// showHelp is "initbox help [COMMAND]".
func showHelp(commands []*command, topic []string) (status int, err error) {
	if c := commandNamed(commands, topic); c != nil {
		return c.execute([]string{"--help"})
	}
	app := newApp(commands...)
	app.Description = appDescription
	for _, c := range commands {
		app.Description += "\n  " + c.example
	}
	return 0, runApp(app, []string{"--help"})
}

func showVersion() error { return standardOutput().print(versionLine()) }

// newApp returns an app of the given commands. cli prepares the help of every flag at each start,
// so a command that is about to run gets an app to itself.
func newApp(commands ...*command) *cli.App {
	app := &cli.App{
		Name:            "initbox",
		Usage:           "keeps a container from running out of PIDs, and says who is to blame",
		UsageText:       "initbox COMMAND [FLAGS] [" + workloadOperands + "]",
		HideHelpCommand: true,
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
	err := app.Run(append([]string{app.Name}, args...))
	return cmp.Or(err, out.lost)
}

func unknownCommand(commands []*command, typed string) error {
	var names []string
	for _, c := range commands {
		names = append(names, c.name)
	}
	slices.Sort(names)
	if meant := text.Closest(typed, append(names, "--help", "--version")); meant != "" && len(typed) > len("-v") {
		return fmt.Errorf("unknown command %q; did you mean %q?", text.WithoutSecret(typed), meant)
	}
	return fmt.Errorf(`unknown command %q; the command comes first, as in "initbox init -- PROGRAM"; see "initbox --help"`, text.WithoutSecret(typed))
}
