package entrypoint

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"initbox/entrypoint/internal/envdump"
	"initbox/internal/environ"
	"initbox/internal/proc"
	"initbox/internal/program"
	"initbox/internal/self"
	"initbox/internal/syntax"
	"initbox/internal/text"
)

// sourceScript sources $0, and then has our own binary write out the shell's state, once. The trap is for
// a hook that calls exit, and the last call for a hook that sets a trap of its own.
const sourceScript = `initbox_dump() { [ "${initbox_dumped-}" ] || ` + envdump.Variable + `=1 %s >|%s; initbox_dumped=1; }
trap 'initbox_status=$?; initbox_dump; exit $initbox_status' EXIT
. "$0"
initbox_status=$?
initbox_dump
exit $initbox_status`

// source runs an .envsh hook, and takes over what it has changed, as if this process were its shell.
func (s *startup) source(h hook, env []string) error {
	dump, err := newScratchFile()
	if err != nil {
		return fmt.Errorf("cannot source %s: %w", h.name, err)
	}
	defer dump.remove()
	// A descriptor still leads to this binary when a hook has replaced its file.
	binary := self.Path()
	if fd, err := unix.Open(self.Executable, unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
		defer unix.Close(fd)
		if held := pathForOthers(fd); held != "" {
			binary = held
		}
	}
	script := fmt.Sprintf(sourceScript, syntax.Quote(binary), syntax.Quote(dump.path))
	if err := s.execute("hook "+h.name, append([]string{program.Shell, "-c", script, h.file}, s.words.Strings()...), env); err != nil {
		return err
	}
	content, _ := io.ReadAll(dump) // What cannot be read is not whole.
	state, isWhole := envdump.Parse(content)
	if !isWhole {
		return fmt.Errorf("cannot read the exports of %s: it replaced or left the shell, or set a limit too low for initbox; use return, not exec or exit, and --ulimit", h.name)
	}
	err = s.adoptVariables(h, environ.NewTable(env), environ.NewTable(state.Env))
	if err == nil {
		err = s.adoptProcessState(state)
	}
	if err != nil {
		return fmt.Errorf("cannot keep what %s has changed: %w", h.name, err)
	}
	return nil
}

// shellsOwn are the variables that a shell sets by itself, and those of sourceScript.
var shellsOwn = strings.Fields("PWD OLDPWD SHLVL _ IFS OPTIND PPID LINENO SHELLOPTS BASHOPTS initbox_status initbox_dumped " + environ.ExportsVariable)

func (s *startup) adoptVariables(h hook, before, after *environ.Table) error {
	from := origin{name: h.name, isHook: true}
	for _, entry := range after.Env() {
		name, value, _ := strings.Cut(entry, "=")
		old, wasSet := before.Lookup(name)
		if wasSet && value == old || slices.Contains(shellsOwn, name) {
			continue
		}
		if err := s.set(name, value, from); err != nil {
			return err
		}
	}
	for _, entry := range before.Env() {
		name, _, _ := strings.Cut(entry, "=")
		_, isSet := after.Lookup(name)
		// dash drops a name with a dot in it, and bash its prompts.
		shellDrops := syntax.LeadingName(name) != name || name == "PS1" || name == "PS2" || slices.Contains(shellsOwn, name)
		if isSet || shellDrops {
			continue
		}
		if err := s.unset(name, from); err != nil {
			return err
		}
	}
	return nil
}

// adoptProcessState takes over the shell's umask, limits and directory.
func (s *startup) adoptProcessState(state envdump.State) error {
	unix.Umask(state.Umask)
	for resource, limit := range state.Limits {
		if limit.Cur == proc.HookMark(os.Getpid()) { // Only hooks are to have the mark.
			continue
		}
		if err := s.setLimit(ulimit{resource, limit}); err != nil {
			return err
		}
	}
	if here, _ := unix.Getwd(); here == state.Directory || state.Directory == "" {
		return nil
	}
	s.env.Set("PWD", state.Directory)
	return text.Cause(os.Chdir(state.Directory))
}
