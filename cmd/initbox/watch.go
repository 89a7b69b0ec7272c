package main

import (
	"initbox/cmd/initbox/internal/values"
	"initbox/healthz"
	"initbox/reaper"
)

// watchSettings are what the watchdog is built from.
type watchSettings struct{ health healthz.Options }

func (s *initSettings) watchOptions() []*option {
	return append([]*option{
		{
			name: "watch", placeholder: "D", byDefault: "off", set: into(&s.Watchdog.Interval, values.Duration),
			help: "run the checks of health every D, with the thresholds below",
		},
		{
			name: "watch-failures", placeholder: "N", byDefault: "3", set: into(&s.Watchdog.Failures, values.AtLeast(1)),
			help: "stop the workload and exit 123 after N failed checks in a row",
		},
	}, thresholdOptions(&s.watch.health)...)
}

func (s *initSettings) armWatchdog(*reaper.Reaper) (err error) {
	if s.Watchdog.Interval > 0 {
		s.Watchdog.Check, err = healthz.Watch(s.watch.health)
	}
	return err
}
