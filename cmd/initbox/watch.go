package main

import (
	"runtime/debug"
	"slices"
	"strings"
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
	return append([]*option{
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
	}, thresholdOptions(&s.watch.health)...)
}

func (s *initSettings) armWatchdog(r *reaper.Reaper, workload *reaper.Command) error {
	if s.watch.listen != "" {
		// Or an initbox below us, however deep, would want the port too.
		workload.Env = slices.DeleteFunc(workload.Env, func(entry string) bool { return strings.HasPrefix(entry, "INITBOX_LISTEN=") })
		if s.Watchdog.Interval == 0 {
			s.Watchdog.Interval, s.Watchdog.Failures = listenInterval, healthz.Off
		}
	}
	if s.Watchdog.Interval == 0 {
		return nil
	}
	s.watch.health.Origin = s.Origin
	monitor, err := healthz.NewMonitor(s.watch.health, healthz.Service{
		Address: s.watch.listen, Version: version, Interval: s.Watchdog.Interval, Orphans: r.Orphans, EndedByMaxAge: r.EndedByMaxAge,
	})
	if err != nil {
		return err
	}
	s.Watchdog.Prepare, s.Watchdog.Begin = monitor.Prepare, monitor.Begin
	s.Watchdog.Check = func() error {
		// However it is tuned, the runtime lets a megabyte of garbage gather, and is slow to give pages
		// back. They would count toward the container's memory all through the pause.
		defer debug.FreeOSMemory()
		return monitor.Check()
	}
	return nil
}
