package reaper

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"time"

	"initbox/internal/sys"
)

// Options say how Run looks after the workload. A zero field is 0, and not the default of its flag:
// "initbox init" has a Grace of 5 s.
type Options struct {
	// Group sends signals to the workload's whole process group.
	Group bool
	// Rewrites maps a signal that arrives to the signal that is forwarded. A value of 0 drops the signal.
	Rewrites map[syscall.Signal]syscall.Signal
	// OKExits are statuses to report as 0.
	OKExits []int
	// StopSignal, unless it is 0, is a request to stop as SIGTERM is, and is what the watchdog sends.
	StopSignal syscall.Signal
	// StopDelay is how long the first request to stop is held back.
	StopDelay time.Duration
	// StopTimeout, unless it is 0, is the time from forwarding a request to stop to sending SIGKILL.
	StopTimeout time.Duration
	// Grace is the time from SIGTERM to SIGKILL when initbox itself ends a process.
	Grace time.Duration
	// MaxOrphanAge, unless it is 0, is how long a process may live after it has become an orphan.
	MaxOrphanAge time.Duration
	// MaxAge is how long a process of each name may run, anywhere in the tree. 0 is for ever.
	MaxAge map[string]time.Duration
	// Keep names the orphans to spare, and the children to spare when a process is ended for its age.
	Keep []string
	// Origin, if set, is a variable whose value the log adds to the name of a process that is ended for its age.
	Origin   string
	Watchdog Watchdog

	// The rest let Run stand in for other inits.

	// Leftovers says what becomes of the processes that outlive the workload.
	Leftovers Leftovers
	// NoSubreaper leaves orphans to PID 1, unless our caller has made us a subreaper.
	NoSubreaper bool
	// NewSession gives the workload a session of its own, and no blocked or ignored signals.
	NewSession bool
	// SameGroup leaves the workload in our process group, with no blocked or ignored signals.
	SameGroup bool
	// StopAlong stops this process too, after it has forwarded SIGTSTP, SIGTTIN or SIGTTOU.
	StopAlong bool
	// LeaveDirectory changes to / once the workload has started.
	LeaveDirectory bool
	// WarnOfOrphans logs each orphan that is reaped.
	WarnOfOrphans bool
	// StartFailure, if set, picks the status for a workload that cannot be started. Its argument
	// wraps the kernel's error.
	StartFailure func(error) int
	// ParentDeathSignal, unless it is 0, is sent to this process when its parent dies.
	ParentDeathSignal syscall.Signal
}

// NeedsInit reports whether a setting works only while this process stays beside the workload.
func (o Options) NeedsInit() bool {
	return o.Group || len(o.Rewrites) > 0 || len(o.OKExits) > 0 || o.StopDelay > 0 || o.StopTimeout > 0 ||
		len(o.ageLimits()) > 0 || o.Watchdog.Interval > 0
}

// check refuses the values that no flag can give, and that Run cannot act on.
func (o Options) check() error {
	switch {
	case o.Watchdog.Interval > 0 && o.Watchdog.Check == nil:
		return errors.New("bad Options.Watchdog: it has an Interval and no Check")
	case o.MaxAge[""] > 0:
		return errors.New("bad Options.MaxAge: a name is empty; for orphans of any name, use MaxOrphanAge")
	case o.Leftovers < Drain || o.Leftovers > TerminateGroup:
		return errors.New("bad Options.Leftovers: use Drain, Abandon or TerminateGroup")
	}
	return cmp.Or(
		checkSignals("StopSignal", o.StopSignal),
		checkSignals("ParentDeathSignal", o.ParentDeathSignal),
		checkSignals("Rewrites", slices.Collect(maps.Values(o.Rewrites))...),
	)
}

func checkSignals(field string, sigs ...syscall.Signal) error {
	for _, sig := range sigs {
		if !isSignalOrZero(sig) {
			return fmt.Errorf("bad Options.%s: %d is no signal; use one from 1 to %d", field, sig, sys.LastSignal)
		}
	}
	return nil
}

func isSignalOrZero(sig syscall.Signal) bool { return sig >= 0 && sig <= sys.LastSignal }

func (o Options) stop() stop {
	return stop{signal: o.StopSignal, rewrites: o.Rewrites, delay: o.StopDelay, timeout: o.StopTimeout}
}

// Leftovers is a way to treat the processes that outlive the workload.
type Leftovers int

const (
	// Drain sends them SIGTERM, waits for them, and sends SIGKILL after Options.Grace.
	Drain Leftovers = iota
	// Abandon leaves them alone.
	Abandon
	// TerminateGroup sends SIGTERM to the workload's process group, and does not wait.
	TerminateGroup
)
