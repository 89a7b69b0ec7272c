package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"initbox/internal/text"
)

const overview = `initbox keeps a container from running out of PIDs, and says who is to blame.

Usage: initbox COMMAND [FLAGS] [-- PROGRAM [ARGUMENT...]]

Commands:
  init        be PID 1: reap orphans and forward signals
                initbox init -- argocd-repo-server
  entrypoint  run pre-start hooks, then the workload
                initbox entrypoint --hooks /hooks --user app -- kargo controller
  health      fail on too many zombies or too few PIDs, and name the culprit
                initbox health --max-zombies 50
  wrap        run a script and leave nothing behind
                initbox wrap --timeout 50s -- ./generate.sh
  install     copy this binary into a directory
                initbox install --link tini /shared

"initbox COMMAND --help" lists a command's flags, and "initbox --version" the version.
Under the names tini, tini-static, docker-init, dumb-init, entrypoint.sh and
uid_entrypoint.sh, it stands in for those programs.
`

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
