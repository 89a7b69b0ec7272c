// Package healthz measures how close a container is to running out of PIDs, judges that against
// thresholds, and names who is to blame.
//
// Probe and Monitor measure the container that they run in, and Inspect each one in view. All
// three use the same packages for that: measure, judge and wording.
package healthz

import (
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"initbox/healthz/internal/judge"
	"initbox/healthz/internal/measure"
	"initbox/internal/procfs"
	"initbox/internal/self"
	"initbox/internal/threads"
)

const (
	// Off disables a threshold.
	Off = judge.Off
	// Auto makes MinFreePIDs 32, or a tenth of a known limit if that is less. Unlike a number, it
	// only warns when other containers hold the PIDs, and makes no trial on gVisor.
	Auto = judge.Auto
	// MostFreePIDs is the highest MinFreePIDs.
	MostFreePIDs = threads.MostTasks
)

// Options are the thresholds. Start from Defaults.
type Options struct {
	// MaxZombies is how many zombies may linger.
	MaxZombies int
	// MaxPIDPercent is how much of the tightest known limit may be in use.
	MaxPIDPercent float64
	// PIDLimit declares a limit that the container cannot see.
	PIDLimit int
	// MaxPIDs is how many tasks the container may use.
	MaxPIDs int
	// MinFreePIDs is how many more tasks it must be possible to create.
	MinFreePIDs int
	// URLs must each answer a GET with a status from 200 to 399 within HTTPTimeout.
	URLs        []string
	HTTPTimeout time.Duration
	// Addresses, each HOST:PORT or a Unix socket's path, must accept a connection in that time.
	Addresses []string
	// MinAge is how long after its start a process, dead or alive, is work in progress. Until then
	// it counts toward no threshold, and its PIDs count as free.
	MinAge time.Duration
	// Origin, if set, is the environment variable that says where a process came from. Its value
	// follows the name of a live culprit.
	Origin string
}

// validate refuses the thresholds that no container can meet, and a trial that cannot be made.
func (o Options) validate() error {
	refuse := func(field string, value any, allowed string) error {
		return fmt.Errorf("cannot use Options.%s of %v; use %s or Off, and start from Defaults()", field, value, allowed)
	}
	switch {
	case o.MaxZombies < 0 && o.MaxZombies != Off:
		return refuse("MaxZombies", o.MaxZombies, "a count")
	case o.MaxPIDPercent < 0 && o.MaxPIDPercent != Off:
		return refuse("MaxPIDPercent", o.MaxPIDPercent, "a percentage")
	case o.MaxPIDs < 1 && o.MaxPIDs != Off:
		return refuse("MaxPIDs", o.MaxPIDs, "a count above 0")
	case o.MinFreePIDs > MostFreePIDs:
		return refuse("MinFreePIDs", o.MinFreePIDs, "a count up to MostFreePIDs, Auto")
	}
	return nil
}

func (o Options) thresholds() judge.Thresholds {
	return judge.Thresholds{MaxZombies: o.MaxZombies, MaxPIDPercent: o.MaxPIDPercent, PIDLimit: o.PIDLimit, MaxPIDs: o.MaxPIDs, MinFreePIDs: o.MinFreePIDs}
}

// Defaults returns the thresholds that suit most containers.
func Defaults() Options {
	return Options{
		MaxZombies: 100, MaxPIDPercent: 80, PIDLimit: Off, MaxPIDs: Off, MinFreePIDs: Auto,
		HTTPTimeout: 800 * time.Millisecond, // kubelet gives a probe one second.
	}
}

// probing keeps two Probes from restoring each other's settings of the runtime.
var probing sync.Mutex

// Probe checks once, in a process that exists for nothing else.
func Probe(options Options) (Report, error) {
	probing.Lock()
	defer probing.Unlock()
	if err := threads.StartPoller(1); err != nil {
		return Report{}, err
	}
	self.Rename(measure.ProbeName)
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // A collection would cost time, and might want a thread.
	c, err := newChecker(options, &procfs.FS{KeepThread: true})
	if err == nil {
		err = c.checkHosts()
	}
	if err != nil {
		return Report{}, err
	}
	c.own.IsProbe = true
	c.own.Locate()
	defer c.own.Close()
	c.check()
	return c.report(), nil
}

// Watch returns the check for a watchdog: that of a Monitor which serves nothing.
func Watch(options Options) (check func() error, err error) {
	m, err := NewMonitor(options, Service{})
	if err == nil {
		err = m.Prepare()
	}
	if err != nil {
		return nil, err
	}
	return m.Check, nil
}
