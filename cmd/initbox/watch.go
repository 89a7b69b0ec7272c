package main

import (
	"runtime/debug"
	"time"

	"initbox/cmd/initbox/internal/values"
	"initbox/healthz"
	"initbox/reaper"
)

// listenInterval is the pause between checks that are made only to be served.
const listenInterval = 10 * time.Second

// watchSettings are what the watchdog is built from.
type watchSettings struct {
	health healthz.Options
	listen string
}

func (s *initSettings) watchOptions() []*option {
	options := []*option{
		{
			name: "watch", placeholder: "D", byDefault: "off", set: into(&s.Watchdog.Interval, values.Duration),
			help: "run the checks of health every D, with the thresholds below",
		},
		{
			name: "watch-failures", placeholder: "N", byDefault: "3", set: into(&s.Watchdog.Failures, values.OrOff(values.AtLeast(1))),
			help: "stop the workload and exit 123 after N failed checks in a row; off only warns",
		},
		{
			name: "listen", placeholder: "ADDR", set: into(&s.watch.listen, checked(healthz.CheckListenAddress)),
			help: "serve the last check on /healthz and /metrics; without --watch, check every 10s and only warn",
		},
	}
	return append(under("The watchdog", options...), thresholdOptions(&s.watch.health)...)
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
	s.watch.health.Origin = s.Origin
	monitor, err := healthz.NewMonitor(s.watch.health, healthz.Service{
		Address: s.watch.listen, Version: version, Interval: s.Watchdog.Interval,
		Orphans: r.Orphans, EndedByMaxAge: r.EndedByMaxAge, EndedAsStuck: r.EndedAsStuck, Known: r.Known,
	})
	if err != nil {
		return err
	}
	s.Watchdog.Prepare = monitor.Prepare
	s.Watchdog.Begin = monitor.Begin
	s.Watchdog.Check = func() error {
		// However it is tuned, the runtime lets a megabyte of garbage gather, and is slow to give pages
		// back. Those pages would count toward the container's memory all through the pause.
		defer debug.FreeOSMemory()
		return monitor.Check()
	}
	return nil
}
