package entrypoint

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"initbox/internal/environ"
	"initbox/internal/program"
	"initbox/internal/self"
)

// sourceScript sources $0, and has a copy of initbox write out the environment before and after.
// No shell prints its exports in a form that all share, and an image may lack env(1). The trap is
// for a hook that calls exit, and the call after it for one that sets a trap of its own.
const sourceScript = `initbox_dump() { %s=%s: %s >>%s; }
initbox_dump || exit
trap 'initbox_status=$?; initbox_dump; exit $initbox_status' EXIT
. "$0"
initbox_status=$?
initbox_dump
exit $initbox_status`

// source runs an .envsh hook, and applies what it changed. Taking only the changes keeps what a
// shell would drop or add by itself, such as names with dots in them, as it was.
func (s *startup) source(h hook, env environ.Env) error {
	dumps, err := newScratchFile(inMemory, onDisk)
	if err != nil {
		return fmt.Errorf("cannot source %s: %w", h.path, err)
	}
	defer dumps.remove()
	script := fmt.Sprintf(sourceScript, self.RoleVariable, self.DumpRole, shellQuote(self.Path()), shellQuote(dumps.path))
	if err := s.execute(h, []string{program.Shell, "-c", script, h.path}, env); err != nil {
		return err
	}
	content, err := os.ReadFile(dumps.path)
	if err != nil {
		return fmt.Errorf("cannot read the exports of %s: %w", h.path, err)
	}
	states := self.ParseDumps(content)
	if len(states) < 2 {
		return fmt.Errorf("cannot read the exports of %s: it replaced or left the shell; use return, not exec or exit", h.path)
	}
	s.applyChanges(states[0], states[len(states)-1])
	return nil
}

func (s *startup) applyChanges(before, after environ.Env) {
	for _, entry := range slices.Concat(before, after) {
		name, _, _ := strings.Cut(entry, "=")
		old, wasSet := before.Lookup(name)
		value, isSet := after.Lookup(name)
		switch {
		case slices.Contains([]string{"PWD", "OLDPWD", "SHLVL", "_", exportsVariable}, name):
			// These describe the hook's shell, not the workload.
		case !isSet:
			s.env.Unset(name)
		case !wasSet || value != old:
			s.env.Set(name, value)
		}
	}
}

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
