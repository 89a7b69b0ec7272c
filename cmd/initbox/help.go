package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"initbox/internal/text"
)

// helpTemplate is for urfave/cli.
const helpTemplate = `{{.Usage}}

Usage: {{.UsageText}}

Example:
  {{.Description}}

Flags (each also has the variable shown; a flag wins):{{range .VisibleFlags}}
{{.}}{{end}}
`

// errAnswered ends a command that was only asked for its help or its version.
var errAnswered = errors.New("answered")

// answer prints what was asked for.
func answer(reply string) error {
	if _, err := os.Stdout.WriteString(reply); err != nil {
		return fmt.Errorf("cannot write to standard output: %w", text.Cause(err))
	}
	return errAnswered
}

func versionLine() string {
	return fmt.Sprintf("initbox %s (%s, linux/%s)\n", version, runtime.Version(), runtime.GOARCH)
}
