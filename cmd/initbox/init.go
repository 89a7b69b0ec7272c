package main

import (
	"slices"
	"syscall"
	"time"

	"initbox/cmd/initbox/internal/values"
	"initbox/internal/log"
	"initbox/internal/signals"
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
	}.parseWorkload(args)
	if err == nil {
		err = settings.armWatchdog(r, &workload)
	}
	if err != nil {
		return 0, err
	}
	return r.Run(workload, settings.Options)
}

// initSettings are what init shares with entrypoint and the drop-in names.
type initSettings struct {
	reaper.Options
	watch watchSettings
	// group and grace are the options whose default a drop-in name has a view on.
	group, grace *option
}

func (s *initSettings) options() []*option { return slices.Concat(s.ownOptions(), s.watchOptions()) }

func (s *initSettings) ownOptions() []*option {
	s.group = &option{name: "group", help: "signal the workload's whole process group", set: into(&s.Group, values.Bool)}
	s.grace = &option{
		name: "grace", placeholder: "D", byDefault: "5s", set: into(&s.Grace, values.Duration),
		help: "time from SIGTERM to SIGKILL for what outlives the workload",
	}
	return []*option{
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
			name: "stop-signal", placeholder: "SIG", byDefault: "TERM", set: into(&s.StopSignal, parseStopSignal),
			help: "the image's STOPSIGNAL: it asks to stop as SIGTERM does, and the watchdog sends it",
		},
		{
			name: "stop-delay", placeholder: "D", byDefault: "0", set: into(&s.StopDelay, values.Duration),
			help: "hold a request to stop back for D; a second one goes at once",
		},
		{
			name: "stop-timeout", placeholder: "D", byDefault: "none", set: into(&s.StopTimeout, values.Duration),
			help: "send SIGKILL this long after forwarding a request to stop",
		},
		s.grace,
		{
			name: "max-orphan-age", placeholder: "D", byDefault: "off", set: into(&s.MaxOrphanAge, values.Duration),
			help: "end an orphan and its children once it has been an orphan for D",
		},
		{
			name: "max-age", placeholder: "NAME:D", split: values.Words, set: s.addMaxAge,
			help: "end a process of this name, and its children, once it has run for D",
		},
		{
			name: "keep", placeholder: "NAME", split: values.Paths, set: onto(&s.Keep, processName),
			help: "spare orphans of this name, and children of this name when a process is ended for its age",
		},
		originOption(&s.Origin),
		{
			name: "termination-log", placeholder: "FILE", byDefault: log.DefaultTermination, set: into(&s.Watchdog.TerminationLog, anyText),
			help: "write why the container ends to FILE",
		},
	}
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
