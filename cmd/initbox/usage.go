package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"initbox/internal/text"
)

// onUsageError rewords the error at which cli has stopped parsing. After an unknown flag it has cli
// parse the rest, so that the user learns of all mistakes at once.
func (c *command) onUsageError(ctx *cli.Context, err error, _ bool) error {
	// Package flag tells what went wrong only in the text of its errors.
	if name, ok := strings.CutPrefix(err.Error(), "flag provided but not defined: -"); ok {
		c.usageErrors = append(c.usageErrors, c.unknownFlag(name))
		c.unparsed = c.flagsAfter(name)
		return ctx.Command.Run(ctx, append([]string{c.name}, c.unparsed...)...)
	}
	if name, ok := strings.CutPrefix(err.Error(), "flag needs an argument: -"); ok {
		err = fmt.Errorf("--%s needs a value", name)
	}
	c.usageErrors = append(c.usageErrors, fmt.Errorf(`%w; see "initbox %s --help"`, err, c.name))
	return c.settle(nil)
}

// flagsAfter returns the arguments that follow an unknown flag and its value, or none if they may be the program's.
func (c *command) flagsAfter(unknown string) []string {
	at := slices.IndexFunc(c.unparsed, func(arg string) bool {
		typed, _, _ := strings.Cut(arg, "=")
		return typed == "-"+unknown || typed == "--"+unknown
	})
	if at < 0 {
		return nil
	}
	rest := c.unparsed[at+1:]
	if len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
		rest = rest[1:] // This word is the flag's value, or else the program.
	}
	if c.supervise != nil && !slices.Contains(rest, "--") {
		return nil
	}
	return rest
}

func (c *command) unknownFlag(name string) error {
	var names []string
	for _, o := range c.options {
		names = append(names, o.name)
	}
	if first, _, joined := strings.Cut(name, " "); joined && slices.Contains(names, first) {
		return fmt.Errorf("unknown flag %q; give --%s and its value as two arguments, or join them with =", "--"+name, first)
	}
	if meant := text.Closest(name, append(names, "help", "version")); meant != "" {
		return fmt.Errorf("unknown flag --%s; did you mean --%s?", name, meant)
	}
	return fmt.Errorf(`unknown flag --%s; see "initbox %s --help"`, name, c.name)
}
