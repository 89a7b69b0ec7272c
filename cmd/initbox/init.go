package main

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/hashicorp/go-multierror"

	"initbox/cmd/initbox/internal/values"
	"initbox/internal/environ"
	"initbox/internal/log"
	"initbox/internal/signals"
	"initbox/reaper"
)

func initCommand() *command {
	s := new(initSettings)
	return &command{
		name:        "init",
		usage:       "be PID 1: reap orphans and forward signals",
		description: "Run a program, forward signals to it, and reap every orphan.",
		example:     "initbox init --stop-timeout 20s -- argocd-repo-server",
		operands:    workloadOperands,
		ownOptions:  s.options,
		supervise:   s.supervise,
		check:       func(problems error) error { return multierror.Append(problems, s.checkWatchdogIsOn()).ErrorOrNil() },
		isStart:     true,
	}
}

// initSettings are what init shares with entrypoint and the drop-in names.
type initSettings struct {
	reaper.Options
	watch  watchSettings
	preset string
	// These are the options that fill in the settings, in the two groups of --dry-run.
	stopping, watching []*option
}

func (s *initSettings) option(name string) *option {
	return named(slices.Concat(s.stopping, s.watching), name)
}

func (s *initSettings) supervise(r *reaper.Reaper, workload reaper.Command) (int, error) {
	if err := checkEntrypointVariables(r, workload); err != nil {
		return 0, err
	}
	s.applyPreset(workload.Args, &workload)
	if err := s.complete(r, &workload); err != nil {
		return 0, err
	}
	return r.Run(workload, s.Options)
}

// complete fills in the options that no flag sets. It also takes from the workload the variables that an
// initbox further down must not obey again, as when a chart's args repeat the image's ENTRYPOINT.
func (s *initSettings) complete(r *reaper.Reaper, workload *reaper.Command) error {
	s.GraceIsDefault = !s.option("grace").isGiven()
	env := environ.Env(workload.Env)
	for variable, isObeyed := range map[string]bool{
		"INITBOX_STOP_DELAY": s.StopDelay > 0, "INITBOX_REWRITE": len(s.Rewrites) > 0, "INITBOX_MAX_AGE": len(s.MaxAge) > 0,
		"INITBOX_WATCH": s.Watchdog.Interval > 0, "INITBOX_LISTEN": s.watch.listen != "", "INITBOX_STUCK_AFTER": s.StuckAfter > 0,
	} {
		if isObeyed {
			env.Unset(variable)
		}
	}
	if _, isSet := env.Lookup("INITBOX_WATCH"); !isSet && s.watchdogFlags() != nil && s.watchesByVariable() {
		env = append(env, "INITBOX_WATCH=off") // Otherwise an inner initbox would refuse the same flags.
	}
	workload.Env = env
	return s.armWatchdog(r)
}

func (s *initSettings) options() []*option {
	s.stopping, s.watching = s.stopOptions(), s.watchOptions()
	return slices.Concat(s.stopping, s.watching)
}

func (s *initSettings) stopOptions() []*option {
	options := []*option{
		{name: "group", help: "signal the workload's whole process group", set: into(&s.Group, values.Bool)},
		{
			name: "rewrite", split: values.Words, set: s.addRewrite,
			help: "forward a signal as another, given as `FROM:TO`; a TO of 0 drops it",
		},
		{
			name: "ok-exit", split: values.Words, set: onto(&s.OKExits, values.Between(0, 255)),
			help: "report the workload's status `N` as 0",
		},
		{
			name: "stop-signal", byDefault: "TERM", set: into(&s.StopSignal, parseStopSignal),
			help: "take `SIG`, the image's STOPSIGNAL, for a request to stop too",
		},
		{
			name: "stop-delay", byDefault: "0", set: into(&s.StopDelay, values.Duration),
			help: "hold a request to stop back for `D`; a second one goes at once",
		},
		{
			name: "stop-timeout", byDefault: "none", set: into(&s.StopTimeout, values.Duration),
			help: "send SIGKILL `D` after forwarding a request to stop",
		},
		{
			name: "grace", byDefault: "5s", set: into(&s.Grace, values.Duration),
			help: "allow `D` from SIGTERM to SIGKILL when initbox ends a process",
		},
		{
			name: "stuck-after", byDefault: "off", set: into(&s.StuckAfter, values.Duration),
			help: "act on a job that has been stuck for `D`",
		},
		{
			name: "on-stuck", byDefault: "end", set: into(&s.RestartIfStuck, parseOnStuck),
			help: "`ACTION` is end, or restart: stop the workload first, and exit 123",
		},
		{
			name: "max-orphan-age", byDefault: "off", set: into(&s.MaxOrphanAge, values.Duration),
			help: "end a process that has been an orphan for `D`",
		},
		{
			name: "max-age", split: values.Words, set: s.addMaxAge,
			help: "end a process by its name and age, given as `NAME:D`",
		},
		{
			name: "keep", split: values.Paths, set: onto(&s.Keep, processName),
			help: "spare orphans, stuck jobs and children that are named `NAME`",
		},
		{
			name: "termination-log", byDefault: log.DefaultTermination, set: into(&s.Watchdog.TerminationLog, anyText),
			help: "write why the container ends to `FILE`; the default is never created",
		},
	}
	return append(under("Signals and stopping", options...), originOption(&s.Origin), s.presetOption())
}

func parseOnStuck(action string) (restarts func(workload string, env []string) bool, err error) {
	switch values.Normal(action) {
	case "end":
		return nil, nil
	case "restart":
		return func(string, []string) bool { return true }, nil
	}
	return nil, errors.New("use end or restart")
}

func parseStopSignal(name string) (syscall.Signal, error) {
	sig, err := signals.Parse(name)
	if err != nil {
		return 0, err
	}
	return sig, signals.CheckForwardable(sig)
}

func (s *initSettings) addMaxAge(value string) error {
	name, age, err := values.MaxAge(value)
	if s.MaxAge == nil {
		s.MaxAge = map[string]time.Duration{}
	}
	s.MaxAge[name] = age
	return err
}

func (s *initSettings) addRewrite(value string) error {
	from, to, err := values.Rewrite(value)
	s.rewrite(from, to)
	return err
}

func (s *initSettings) rewrite(from, to syscall.Signal) {
	if s.Rewrites == nil {
		s.Rewrites = map[syscall.Signal]syscall.Signal{}
	}
	s.Rewrites[from] = to
}

func (s *initSettings) rewriteByDefault(from, to syscall.Signal) {
	if _, chosen := s.Rewrites[from]; !chosen {
		s.rewrite(from, to)
	}
}
