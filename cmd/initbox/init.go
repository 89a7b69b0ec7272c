package main

import (
	"slices"
	"syscall"

	"initbox/healthz"
	"initbox/internal/termlog"
	"initbox/internal/values"
	"initbox/reaper"
)

func runInit(args []string) (int, error) {
	var settings initSettings
	r, workload, err := syntax{
		name:     "init",
		summary:  "Run a program, forward signals to it, and reap every orphan.",
		example:  "initbox init --stop-timeout 20s -- argocd-repo-server",
		operands: workloadOperands,
		options:  settings.options(),
	}.parseWorkload(args, reaper.New)
	if err == nil {
		err = settings.armWatchdog()
	}
	if err != nil {
		return 0, err
	}
	return r.Run(workload, settings.Options)
}

// initSettings are what init shares with entrypoint and the drop-in names.
type initSettings struct {
	reaper.Options
	health healthz.Options
	// group and grace are the options whose default a drop-in name has a view on.
	group, grace *option
}

func (s *initSettings) options() []*option {
	s.group = &option{name: "group", help: "signal the workload's whole process group", set: into(&s.Group, values.Bool)}
	s.grace = &option{
		name: "grace", placeholder: "D", byDefault: "5s", set: into(&s.Grace, values.Duration),
		help: "time from SIGTERM to SIGKILL for what outlives the workload",
	}
	return slices.Concat([]*option{
		s.group,
		{
			name: "rewrite", placeholder: "FROM:TO", split: values.Words, set: s.addRewrite,
			help: "forward signal FROM as TO, or drop it if TO is 0",
		},
		{
			name: "ok-exit", placeholder: "N", split: values.Words, set: onto(&s.OKExits, values.Between(0, 255)),
			help: "report the workload's status N as 0",
		},
		{
			name: "stop-delay", placeholder: "D", byDefault: "0", set: into(&s.StopDelay, values.Duration),
			help: "hold SIGTERM back for D; a second one goes at once",
		},
		{
			name: "stop-timeout", placeholder: "D", byDefault: "none", set: into(&s.StopTimeout, values.Duration),
			help: "send SIGKILL this long after forwarding SIGTERM",
		},
		s.grace,
		{
			name: "watch", placeholder: "D", byDefault: "off", set: into(&s.Watchdog.Interval, values.Duration),
			help: "run the checks of health every D, with the thresholds below",
		},
		{
			name: "watch-failures", placeholder: "N", byDefault: "3", set: into(&s.Watchdog.Failures, values.AtLeast(1)),
			help: "stop the workload and exit 123 after N failed checks in a row",
		},
		{
			name: "termination-log", placeholder: "FILE", byDefault: termlog.DefaultPath, set: into(&s.Watchdog.TerminationLog, anyText),
			help: "write why the container ends to FILE",
		},
	}, thresholdOptions(&s.health))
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

// needResident reports whether a setting works only while initbox stays beside the workload.
func (s *initSettings) needResident() bool {
	return s.Group || len(s.Rewrites) > 0 || len(s.OKExits) > 0 || s.StopDelay > 0 || s.StopTimeout > 0 ||
		s.grace.IsSet() || s.Watchdog.Interval > 0
}

func (s *initSettings) armWatchdog() (err error) {
	if s.Watchdog.Interval > 0 {
		s.Watchdog.Check, err = healthz.Watch(s.health)
	}
	return err
}
