package entrypoint

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/text"
	"initbox/reaper"
)

// DefaultHooks is used, if it exists, when Options names no hooks.
const DefaultHooks = "/etc/initbox/pre-start.d"

// Options say what to do before the workload starts. Each string is written as the value of its flag,
// which docs/entrypoint.md describes, and an empty string is ignored. No field is taken from an
// INITBOX_ variable, and none has its flag's default.
type Options struct {
	// EnvFiles are loaded in order.
	EnvFiles []string
	// Secrets are variables to set from the file that NAME_FILE names, or patterns such as GF_*__FILE.
	Secrets []string
	// Sets are NAME=VALUE, and may use the secrets and each other.
	Sets []string
	// Program is the image's main program, with arguments. It goes in front of a workload that is
	// empty or names no program. Any other program gets no waits, removals, hooks, directories, templates
	// or commands.
	Program string
	// ProgramArgs go right after the main program's name, whether Program or the workload named it.
	ProgramArgs string
	// Umask is octal, or symbolic as in u=rwx,g=rx,o=.
	Umask string
	// Ulimits are NAME=SOFT[:HARD].
	Ulimits []string
	// Waits are URLs and addresses that have to answer, and file:// URLs that have to exist.
	Waits []string
	// Removals are files to delete. Each may hold * and ?.
	Removals []string
	// Hooks are directories or single files.
	Hooks []string
	// HookTimeout limits each wait, hook and command. If it is 0, WaitTimeout limits each wait. 0 is no limit.
	HookTimeout, WaitTimeout time.Duration
	// Dirs are PATH[:MODE], to create and to give to the user.
	Dirs []string
	// Chown says what of each directory is given: all, which "" means too, on-mismatch or top.
	Chown string
	// Templates are SRC:DST[:MODE], to copy with ${} expanded. TemplatesIfMissing leave a file that exists as it is.
	Templates, TemplatesIfMissing []string
	// PasswdEntry is the name to give a uid that has no entry in /etc/passwd.
	PasswdEntry string
	// User is the USER[:GROUP] to become. UserIfRoot is used instead if User is empty and this process is root.
	User, UserIfRoot string
	// Commands are run after the change of user, without a shell.
	Commands []string
	// Expand replaces ${} in the workload's arguments. In the fields above it is always replaced.
	Expand bool
	// NoSetUp treats any workload as another program than the main one, as "initbox exec" does.
	NoSetUp bool
	// Stay makes this process the workload's init even when it is not PID 1.
	Stay bool
	// Exec has the workload take this process's place even when it is PID 1, whatever Stay says.
	Exec bool
	// Init says how this process behaves if it stays as the init. Init does not make it stay: for that, set
	// Stay to Init.NeedsInit(). Init.Grace is also the time that a hook's processes get after a failed start.
	Init reaper.Options
	// Variables names the variables, such as INITBOX_DIR, that the caller took these options from. Messages
	// name them in place of the flags, and the workload does not get the ones that must not take effect twice.
	Variables []string
}

// withoutEmptyValues drops each "" from the lists of steps, as the command ignores a flag with an empty value.
func (o Options) withoutEmptyValues() Options {
	lists := []*[]string{
		&o.EnvFiles, &o.Secrets, &o.Sets, &o.Ulimits, &o.Waits, &o.Removals, &o.Hooks,
		&o.Dirs, &o.Templates, &o.TemplatesIfMissing, &o.Commands,
	}
	for _, list := range lists {
		*list = slices.DeleteFunc(slices.Clone(*list), func(value string) bool { return value == "" })
	}
	return o
}

// Validate reports the values that are malformed, a line for each. It reads no file and no variable.
// Run and DryRun report these values too, along with the other problems.
func (o Options) Validate() error {
	s := newStartup(reaper.Command{}, o)
	s.parse()
	return onePerLine(s.problems.ErrorOrNil())
}

// Run takes the steps and starts the workload. Unless the workload replaces this process, Run returns
// the status that "initbox entrypoint" would exit with, beside an error too: 127 for a missing program,
// for example. Exit then, since a step that a signal has interrupted may still be running.
//
// The workload's environment begins as workload.Env, so a nil Env is an empty one. Run does not
// print its error, but writes it to Options.Init.Watchdog.TerminationLog if that is set.
func Run(r *reaper.Reaper, workload reaper.Command, options Options) (status int, err error) {
	defer log.Flush()
	setUp := r.SetUp(options.Init)
	s := newStartup(workload, options)
	if resumed, isFresh := resume(setUp, workload.Env); isFresh {
		status, err = setUp.Run(resumed)
	} else {
		status, err = s.start(setUp)
	}
	if err == nil {
		return status, nil
	}
	if !s.isBesideWorkload.Load() { // The termination log is that workload's.
		log.WriteTermination(options.Init.Watchdog.TerminationLog, joinMessages(each(err), " | "))
	}
	setUp.Drain()
	return exit.For(err), onePerLine(err)
}

// DryRun writes the steps that Run would take to out, which may be nil. It runs nothing, and returns
// the problems that Run would report before its first step, or else the error of a failed write.
func DryRun(out io.Writer, workload reaper.Command, options Options) error {
	defer log.Flush()
	if out == nil {
		out = io.Discard
	}
	s := newStartup(workload, options)
	s.dry = true
	var lineNumber int
	var writeErr error
	s.tell = func(format string, args ...any) {
		lineNumber++
		_, err := fmt.Fprintf(out, "%d. %s\n", lineNumber, text.Printable(fmt.Sprintf(format, args...)))
		writeErr = cmp.Or(writeErr, err)
	}
	_, problems := s.prepare()
	return cmp.Or(onePerLine(problems), writeErr)
}
