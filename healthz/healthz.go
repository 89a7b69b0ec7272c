// Package healthz measures how close a container is to running out of PIDs, judges the figures against
// thresholds, and names who is to blame.
//
// A program that goes on running checks its own container with [Watch], or with a [Monitor], which can
// also serve /healthz and /metrics. A program that exists only to check, as an exec probe does, calls
// [Probe]. An [Inspector] looks at every container in view.
//
// The module's path is initbox, so another module needs these lines in its go.mod:
//
//	require initbox v0.0.0
//	replace initbox => DIR
//
// # What it does to your process
//
// Importing the package does nothing. It never handles a signal, reaps a child of yours, or exits.
//
//   - Forks. To find a limit that cannot be read, each check makes a trial: it creates MinFreePIDs
//     children that exit at once, and reaps them. They raise no SIGCHLD, and a plain wait does not see
//     them. If your process exits during a trial, they become orphans. A MinFreePIDs of [Off] skips this trial.
//   - Threads. With an Origin, and in Export, the runtime is made to start its threads early, about ten
//     at most, because it aborts if it wants one when no PID is free. A trial first tests for their PIDs.
//   - The log. A Monitor and Export write warnings to descriptor 2, in lines that begin with "initbox: ".
//     A write that blocks holds up the caller.
//   - The name. Probe takes over the process's name, and pauses the garbage collector.
//   - The heap. Only a Monitor in an init forces garbage collections.
package healthz

import (
	"runtime/debug"
	"sync"

	"initbox/healthz/internal/measure"
	"initbox/internal/procfs"
	"initbox/internal/self"
	"initbox/internal/threads"
)

// probing keeps two Probes from restoring each other's settings of the runtime.
var probing sync.Mutex

// Probe checks once, in a process that exists for nothing else. An unhealthy container is no error: the
// Report tells. A program that goes on running uses [Watch].
//
// Probe renames the process to initbox-health for good, and every check in the container leaves out the
// threads of a process with that name. While Probe runs, the garbage collector is off, and a read
// of /proc that blocks may hold up other goroutines.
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
		err = c.servers.checkHosts()
	}
	if err != nil {
		return Report{}, err
	}
	c.own.IsProbe = true
	c.own.Locate()
	defer c.own.Close()
	c.check()
	return c.report(c.allFindings()), nil
}

// Watch returns the check for a watchdog, which is [Monitor.Check] of a Monitor that serves nothing.
// Call Watch once, and the check as often as you like.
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
