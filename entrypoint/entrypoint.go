// Package entrypoint prepares a container and starts its workload. In order: env files, secrets,
// hooks, a passwd entry, the user; then an exec, or the reaper.
package entrypoint

import (
	"os"
	"slices"
	"time"

	"github.com/hashicorp/go-multierror"

	"initbox/internal/environ"
	"initbox/internal/log"
	"initbox/internal/program"
	"initbox/internal/self"
	"initbox/reaper"
)

// DefaultHooks is used, if it exists, when Options names no hooks.
const DefaultHooks = "/etc/initbox/pre-start.d"

// Options say what to do before the workload starts.
type Options struct {
	// EnvFiles are loaded in order.
	EnvFiles []string
	// Secrets are variables to set from the file that NAME_FILE names.
	Secrets []string
	// Hooks are directories or single files.
	Hooks []string
	// HookTimeout, unless it is 0, limits each hook.
	HookTimeout time.Duration
	// PasswdEntry is the name to give a uid that has none.
	PasswdEntry string
	// User is USER[:GROUP].
	User string
	// Stay makes this process the workload's init even when it is not PID 1.
	Stay bool
	// Init is how it then behaves.
	Init reaper.Options
}

func (o Options) stays() bool { return o.Stay || os.Getpid() == 1 }

// startup is the state that the steps work on.
type startup struct {
	Options
	reaper *reaper.Reaper
	args   []string
	env    environ.Env
	// ranHooks says that there may be processes to end if the start fails.
	ranHooks bool
}

func newStartup(r *reaper.Reaper, workload reaper.Command, options Options) *startup {
	return &startup{Options: options, reaper: r, args: workload.Args, env: slices.Clone(workload.Env)}
}

// Run takes the steps and starts the workload. It returns the status to exit with, unless the
// workload has replaced this process.
func Run(r *reaper.Reaper, workload reaper.Command, options Options) (status int, err error) {
	s := newStartup(r, workload, options)
	defer func() {
		if err != nil && s.ranHooks {
			r.Drain(options.Init.Grace)
		}
	}()
	hooks, err := s.prepare(log.Infof)
	if err != nil {
		return 0, err
	}
	for _, hook := range hooks {
		log.Infof("%v", hook)
		if err := s.runHook(hook); err != nil {
			return 0, err
		}
	}
	if err := s.settleUser(); err != nil {
		return 0, err
	}
	if !s.stays() {
		return 0, r.Exec(reaper.Command{Args: s.args, Env: s.env})
	}
	if s.ranHooks {
		if err := r.CheckInterrupted(); err != nil {
			return 0, err
		}
	}
	s.keepFromInnerInit()
	return r.Run(reaper.Command{Args: s.args, Env: s.env}, options.Init)
}

// prepare does all that has no effect outside this process, and reports every problem in it.
// It tells each step to tell, and returns the hooks.
func (s *startup) prepare(tell func(format string, args ...any)) ([]hook, error) {
	var problems *multierror.Error
	for _, path := range s.EnvFiles {
		if s.firstTime(path, tell) {
			tell("load %s", path)
			problems = multierror.Append(problems, s.loadEnvFile(path))
		}
	}
	for _, name := range s.Secrets {
		problems = multierror.Append(problems, s.loadSecret(name, tell))
	}
	paths := s.Hooks
	if _, err := os.Lstat(DefaultHooks); len(paths) == 0 && err == nil {
		paths = []string{DefaultHooks}
	}
	var hooks []hook
	for _, path := range paths {
		if s.firstTime(path, tell) {
			found, err := findHooks(path)
			hooks, problems = append(hooks, found...), multierror.Append(problems, err)
		}
	}
	return hooks, problems.ErrorOrNil()
}

// keepFromInnerInit handles a chart whose args name initbox again after the image's ENTRYPOINT.
// Both would read the same variables, and these must not take effect twice.
func (s *startup) keepFromInnerInit() {
	if path, err := program.Find(s.args[0], s.env); err != nil || !program.Same(path, self.Executable) {
		return
	}
	for _, name := range []string{"INITBOX_WATCH", "INITBOX_STOP_DELAY", "INITBOX_REWRITE"} {
		s.env.Unset(name)
	}
}
