package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"initbox/internal/text"
)

// newCommands returns every command, in the order of the help.
func newCommands() []*command {
	return []*command{
		initCommand(), new(entrypointSettings).command(), execCommand(),
		healthCommand(), inspectCommand(), wrapCommand(), installCommand(), completionCommand(),
	}
}

// runApp runs the command that the first argument names.
func runApp(args []string) (status int, err error) {
	commands := newCommands()
	named := slices.IndexFunc(commands, func(c *command) bool { return len(args) > 0 && c.name == args[0] })
	if named >= 0 {
		return commands[named].execute(args[1:])
	}
	app := newApp(commands...)
	app.Commands = append(app.Commands,
		&cli.Command{Name: "help", Aliases: []string{"--help", "-help", "-h"}, Action: showHelp, Hidden: true, HideHelp: true, SkipFlagParsing: true},
		&cli.Command{Name: "version", Aliases: []string{"--version", "-version"}, Action: showVersion, Hidden: true, HideHelp: true, SkipFlagParsing: true},
	)
	app.Action = explainMissingCommand
	return 0, app.Run(append([]string{app.Name}, args...))
}

// newApp returns an app of the given commands. cli prepares the help of every flag at each start,
// so a command that is about to run gets an app to itself.
func newApp(commands ...*command) *cli.App {
	// helpFlags take the place of cli's, which reads the word after -h as a topic, and ignores a failed write.
	cli.HelpFlag = nil
	app := &cli.App{
		Name:                  "initbox",
		Usage:                 "keeps a container from running out of PIDs, and says who is to blame",
		CustomAppHelpTemplate: appHelp,
		HideHelp:              true,
		// No flag comes before the command.
		SkipFlagParsing: true,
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

func explainMissingCommand(ctx *cli.Context) error {
	if !ctx.Args().Present() {
		return errors.New(`no command given; see "initbox --help"`)
	}
	var names []string
	for _, c := range ctx.App.VisibleCommands() {
		names = append(names, c.Name)
	}
	slices.Sort(names)
	typed := ctx.Args().First()
	if meant := text.Closest(typed, append(names, "--help", "--version")); meant != "" {
		return fmt.Errorf("unknown command %q; did you mean %q?", typed, meant)
	}
	return fmt.Errorf(`unknown command %q; the command comes first, as in "initbox init -- PROGRAM"; see "initbox --help"`, typed)
}
