package main

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"initbox/cmd/initbox/internal/values"
	"initbox/healthz"
	"initbox/internal/environ"
	"initbox/reaper"
)

// listenInterval is the pause between checks that are made only to be served.
const listenInterval = 10 * time.Second

// watchSettings are what the watchdog is built from.
type watchSettings struct {
	checks checkSettings
	listen string
}

func (s *initSettings) watchOptions() []*option {
	options := []*option{
		{
			name: "watch", byDefault: "off", set: into(&s.Watchdog.Interval, values.Duration),
			help: "run the checks of health every `D`",
		},
		{
			name: "watch-failures", byDefault: "3", set: into(&s.Watchdog.Failures, values.OrOff(values.AtLeast(1))),
			help: "after `N` failed checks in a row, stop the workload and exit 123; off only warns",
		},
		{
			name: "listen", set: into(&s.watch.listen, checked(healthz.CheckListenAddress)),
			help: "serve /healthz and /metrics on `ADDR`; without --watch, check every 10s and only warn",
		},
	}
	// The watchdog restarts by itself, so it must not take a burst of work for a leak.
	return append(under("The watchdog", options...), s.watch.checks.define("2m")...)
}

// watchdogFlags returns the flags that were typed, and that do nothing without --watch or --listen.
func (s *initSettings) watchdogFlags() (flags []string) {
	for _, o := range s.watching {
		if len(o.typed) > 0 && o.name != "watch" && o.name != "listen" {
			flags = append(flags, "--"+o.name)
		}
	}
	return flags
}

func (s *initSettings) watchesByVariable() bool {
	return len(s.option("watch").typed)+len(s.option("listen").typed) == 0
}

// checkWatchdogIsOn refuses flags for a watchdog that nobody has asked for. It allows their variables, which a probe in
// the same container may read. It also allows an explicit off, with which an operator turns off an image's watchdog.
func (s *initSettings) checkWatchdogIsOn() error {
	flags := s.watchdogFlags()
	switch {
	case flags == nil, s.option("watch").isGiven():
		return nil
	case !s.option("listen").isGiven():
		return fmt.Errorf("no check would obey %s; add the flag --watch or --listen, or leave that out", strings.Join(flags, ", "))
	case slices.Contains(flags, "--watch-failures") && s.Watchdog.Failures != healthz.Off:
		return errors.New("no check would obey --watch-failures, since --listen alone only warns; add the flag --watch, or leave that out")
	}
	return nil
}

// armWatchdog gives the reaper its check, if --watch or --listen asks for one.
func (s *initSettings) armWatchdog(r *reaper.Reaper) error {
	if s.watch.listen != "" && s.Watchdog.Interval == 0 {
		s.Watchdog.Interval = listenInterval
		s.Watchdog.Failures = healthz.Off
	}
	if s.Watchdog.Interval == 0 {
		return nil
	}
	w := &watchdog{
		checks: s.watch.checks, origin: s.Origin,
		service: healthz.Service{Address: s.watch.listen, Version: versionOfBinary(), Interval: s.Watchdog.Interval, Known: r.Known},
	}
	s.Watchdog.Configure, s.Watchdog.Prepare, s.Watchdog.Begin, s.Watchdog.Check = w.configure, w.prepare, w.begin, w.check
	s.Watchdog.Serves = s.watch.listen != ""
	_, err := healthz.NewMonitor(healthz.Defaults(), w.service) // This finds a lack of /proc before any step is taken.
	return err
}

// watchdog joins a Monitor to the reaper. The Monitor is made late, since its settings need the workload's variables.
type watchdog struct {
	checks  checkSettings
	origin  string
	service healthz.Service
	monitor *healthz.Monitor
}

func (w *watchdog) configure(env []string) error {
	options, err := w.checks.expand(environ.Env(env).Lookup)
	if err != nil {
		return err
	}
	options.Origin = w.origin
	w.monitor, err = healthz.NewMonitor(options, w.service)
	return err
}

func (w *watchdog) prepare() error { return w.monitor.Prepare() }

func (w *watchdog) begin() { w.monitor.Begin() }

// check returns an error if the container fails in a way that counts toward a restart.
func (w *watchdog) check() error {
	// However it is tuned, the runtime lets a megabyte of garbage gather, and is slow to give pages
	// back. Those pages would count toward the container's memory all through the pause.
	defer debug.FreeOSMemory()
	if err := w.monitor.Check(); !errors.Is(err, healthz.ErrStarting) {
		return err
	}
	return nil
}
