// Package entrypoint prepares a container and starts its workload. In order: env files, secrets,
// limits, waits, removals, hooks, directories, templates, a passwd entry, the user, commands; then an
// exec, or the reaper. The list is in steps.go, and each step has a file.
package entrypoint

import (
	"fmt"
	"io"
	"strings"
	"time"

	"initbox/internal/log"
	"initbox/internal/text"
	"initbox/reaper"
)

// DefaultHooks is used, if it exists, when Options names no hooks.
const DefaultHooks = "/etc/initbox/pre-start.d"

// Options say what to do before the workload starts. A text is written as for its flag.
type Options struct {
	// EnvFiles are loaded in order.
	EnvFiles []string
	// Secrets are variables to set from the file that NAME_FILE names, or patterns such as DB_*.
	Secrets []string
	// Program is the image's main program, with arguments. It goes in front of a workload that is
	// empty or names no program. Any other program gets no waits, removals, hooks, directories, templates
	// or commands.
	Program string
	// ProgramArgs go right after the main program's name, whether Program or the workload named it.
	ProgramArgs string
	// Umask is octal, and each of Ulimits is NAME=SOFT[:HARD].
	Umask   string
	Ulimits []string
	// Waits are URLs and addresses that have to answer, and file:// URLs that have to exist.
	Waits []string
	// Removals are files to delete. The last part of each may hold * and ?.
	Removals []string
	// Hooks are directories or single files.
	Hooks []string
	// HookTimeout, unless it is 0, limits each wait, hook and command.
	HookTimeout time.Duration
	// Dirs are PATH[:MODE], to create and to give to the user.
	Dirs []string
	// Templates are SRC:DST, to copy with ${} expanded. TemplatesIfMissing leave a file that exists as it is.
	Templates, TemplatesIfMissing []string
	// PasswdEntry is the name to give a uid that has none.
	PasswdEntry string
	// User is USER[:GROUP]. Without it, UserIfRoot takes its place for root.
	User, UserIfRoot string
	// Commands are run as that user, without a shell.
	Commands []string
	// Expand replaces ${} in the workload's arguments, and in all above but EnvFiles, Hooks and PasswdEntry.
	Expand bool
	// Stay makes this process the workload's init even when it is not PID 1.
	Stay bool
	// Exec has the workload take this process's place even when it is PID 1, whatever Stay says.
	Exec bool
	// Init is how it behaves when it stays.
	Init reaper.Options
	// Variables are those, such as INITBOX_DIR, that settings were taken from. Messages name them in
	// place of the flags, and those that must not take effect twice are not passed on.
	Variables []string
}

// Validate reports the values that are malformed. Run and DryRun do so too, with the other problems.
func (o Options) Validate() error {
	s := newStartup(reaper.Command{}, o)
	for _, step := range s.steps() {
		s.validValues(step)
	}
	return s.problems.ErrorOrNil()
}

// Run takes the steps and starts the workload. It returns the status to exit with, unless the
// workload has replaced this process. An error is written to the termination log too.
func Run(r *reaper.Reaper, workload reaper.Command, options Options) (status int, err error) {
	r.StopAs(options.Init)
	s := newStartup(workload, options)
	if err = s.serve(r, options.Init, s.run); err == nil {
		status, err = s.startWorkload(r)
	}
	if err == nil {
		return status, nil
	}
	var reasons []string
	for _, reason := range each(err) {
		reasons = append(reasons, reason.Error())
	}
	log.WriteTermination(options.Init.Watchdog.TerminationLog, strings.Join(reasons, " | "))
	if s.startedOthers {
		r.Drain(options.Init.Grace)
	}
	return 0, err
}

// DryRun writes the steps that Run would take to out, runs nothing, and returns every problem that
// it can find. It cannot know what a hook would install or export.
func DryRun(out io.Writer, workload reaper.Command, options Options) error {
	s := newStartup(workload, options)
	line := 0
	s.dry, s.tell = true, func(format string, args ...any) {
		line++
		_, _ = fmt.Fprintf(out, "%d. %s\n", line, text.Printable(fmt.Sprintf(format, args...))) // The status is the verdict.
	}
	_, err := s.plan()
	return err
}
