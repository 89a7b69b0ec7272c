// Package shorthand has the words that the tests of several commands use. They import it with a dot.
package shorthand

import (
	"slices"
	"strings"
	"testing"

	"initbox/e2e/internal/lab"
)

// Reporter is a workload that prints each signal.
func Reporter(words string) []string { return Argv(words, "actor", "report", "say ready", "sleep") }

// WithHooks returns the start of a command line whose hooks are files.
func WithHooks(t *testing.T, files map[string]string) string {
	return "initbox entrypoint --hooks " + lab.Dir(t, files) + " "
}

// Argv splits words at spaces, and adds more as they are.
func Argv(words string, more ...string) []string { return slices.Concat(strings.Fields(words), more) }

// Shell is argv with a script as the workload.
func Shell(words, script string) []string { return Argv(words, "sh", "-c", script) }

// Run runs a container to its end.
func Run(t *testing.T, args []string, env ...string) lab.Result {
	t.Helper()
	return lab.Run(t, lab.Spec{Args: args, Env: env})
}

// Start starts a container, and waits for it to say "ready".
func Start(t *testing.T, args []string, env ...string) *lab.Box {
	t.Helper()
	return lab.Start(t, lab.Spec{Args: args, Env: env}).Await("ready")
}

// Forever is a time limit that a test would never live to see.
const Forever = "1h"

// PlainGoBuild returns the binary that "go build" makes where there is a C compiler, which turns cgo on.
func PlainGoBuild(t *testing.T) string {
	t.Helper()
	lab.Need(t, "go", "gcc")
	built := lab.Dir(t, nil) + "/initbox"
	lab.Host(t, "env", "-C", lab.Source("."), "CGO_ENABLED=1", "go", "build", "-buildvcs=false", "-o", built, "./cmd/initbox").MustSucceed()
	return built
}
