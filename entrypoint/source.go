package entrypoint

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"initbox/entrypoint/internal/envdump"
	"initbox/entrypoint/internal/envfile"
	"initbox/internal/environ"
	"initbox/internal/expand"
	"initbox/internal/log"
	"initbox/internal/program"
	"initbox/internal/self"
)

// limitsVariable adds the shell's umask and limits to a dump. The umask is its first line.
const limitsVariable = "initbox_limits"

// sourceScript sources $0, and has our own binary write out the environment before and after.
// The trap is for a hook that calls exit, and the last dump for a hook that sets a trap of its own.
const sourceScript = `initbox_dump() { ` + limitsVariable + `=$(umask; ulimit -Sa; ulimit -Ha) ` + envdump.Variable + `=1 %s >>%s; }
initbox_dump || exit
trap 'initbox_status=$?; initbox_dump; exit $initbox_status' EXIT
. "$0"
initbox_status=$?
initbox_dump
exit $initbox_status`

// source runs an .envsh hook, and applies the changes that it made to the environment. The shell's whole
// environment would not do, since a shell adds variables of its own and drops names with dots in them.
func (s *startup) source(h hook, env []string) error {
	dumps, err := newScratchFile(inMemory, onDisk)
	if err != nil {
		return fmt.Errorf("cannot source %s: %w", h.path, err)
	}
	defer dumps.remove()
	script := fmt.Sprintf(sourceScript, expand.Quote(self.Path()), expand.Quote(dumps.path))
	if err := s.execute("hook "+h.path, append([]string{program.Shell, "-c", script, h.path}, s.args...), env); err != nil {
		return err
	}
	content, err := os.ReadFile(dumps.path)
	if err != nil {
		return fmt.Errorf("cannot read the exports of %s: %w", h.path, err)
	}
	states := envdump.Parse(content)
	if len(states) < 2 {
		return fmt.Errorf("cannot read the exports of %s: it replaced or left the shell; use return, not exec or exit", h.path)
	}
	before, after := environ.NewTable(states[0]), environ.NewTable(states[len(states)-1])
	warnOfLostLimits(h, before.Get(limitsVariable), after.Get(limitsVariable))
	s.applyChanges(h, before, after)
	return nil
}

func warnOfLostLimits(h hook, before, after string) {
	oldMask, oldLimits, _ := strings.Cut(before, "\n")
	newMask, newLimits, _ := strings.Cut(after, "\n")
	if newMask != oldMask {
		log.Warnf("the umask that %s sets ends with its shell; use --umask %s or INITBOX_UMASK", h.path, newMask)
	}
	if newLimits != oldLimits {
		log.Warnf("the ulimit that %s sets ends with its shell; use --ulimit NAME=SOFT[:HARD] or INITBOX_ULIMIT", h.path)
	}
}

func (s *startup) applyChanges(h hook, before, after *environ.Table) {
	ignored := []string{"PWD", "OLDPWD", "SHLVL", "_", environ.ExportsVariable, limitsVariable}
	for _, entry := range slices.Concat(before.Env(), after.Env()) {
		name, _, _ := strings.Cut(entry, "=")
		old, wasSet := before.Lookup(name)
		value, isSet := after.Lookup(name)
		unchanged := wasSet == isSet && value == old
		if unchanged || slices.Contains(ignored, name) {
			continue
		}
		s.export(envfile.Variable{Name: name, Value: value}, h.path)
		if !isSet {
			s.env.Unset(name)
		}
	}
}
