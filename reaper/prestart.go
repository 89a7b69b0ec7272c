package reaper

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/signals"
	"initbox/internal/sys"
	"initbox/reaper/internal/inbox"
	"initbox/reaper/internal/spawn"
)

// earlyStop returns the stop for the set-up. It keeps the rewrites that turn a further signal into a request
// to stop, as WINCH:TERM does. Other rewrites are meant for the workload, and must not keep a signal from
// stopping the set-up.
func (o Options) earlyStop() stop {
	early := stop{signal: o.StopSignal, interrupts: true}
	later := o.stop()
	rewrites := maps.Clone(o.Rewrites)
	maps.DeleteFunc(rewrites, func(from, to syscall.Signal) bool {
		return early.isRequest(from) || !later.isRequest(from) || !isSignalOrZero(to)
	})
	early.rewrites = rewrites
	return early
}

// A stopRule reports whether a signal asks to give up the start.
type stopRule func(syscall.Signal) bool

func (r *Reaper) stopsSetUp(sig syscall.Signal) bool { return r.earlyStop.isRequest(sig) }

// stopsStart is the rule for a start that may have no set-up, as under the name tini. SIGINT and SIGQUIT
// would end a workload that has only just started, so they stop the start too, unless they are rewritten
// or the workload would inherit them as ignored.
func (o Options) stopsStart(sig syscall.Signal) bool {
	s := o.stop()
	_, rewritten := o.Rewrites[sig]
	wouldEndWorkload := isInterrupt(sig) && !rewritten && !inbox.Inherited.Ignored.Has(sig)
	return s.isRequest(sig) || wouldEndWorkload
}

var errNotStarted = errors.New("before the workload started")

func stoppedEarly(sig syscall.Signal) error {
	return exit.With(exit.BySignal(sig), fmt.Errorf("stopped by %s %w", signals.Name(sig), errNotStarted))
}

// mostEarly is how many signals are kept for a workload that has not started.
const mostEarly = 4096

// collectEarly moves the pending signals to r.earlySignals, and returns an error if one of them asks to stop.
func (r *Reaper) collectEarly(stops stopRule) error {
	for range mostEarly { // A flood must not hold up the start.
		sig := r.inbox.Next()
		if sig.Number == 0 {
			break
		}
		r.keepEarly(sig)
	}
	if i := slices.IndexFunc(r.earlySignals, func(sig inbox.Signal) bool { return stops(sig.Number) }); i >= 0 {
		return stoppedEarly(r.earlySignals[i].Number)
	}
	return nil
}

// keepEarly keeps sig for the next command. As in the kernel, real-time signals queue up, and any other
// signal is kept only once.
func (r *Reaper) keepEarly(sig inbox.Signal) {
	const firstRealTime = 32
	switch {
	case sig.Number == 0:
	case sig.Number == unix.SIGCHLD:
		r.mayHaveDeaths = true
	case sig.Number < firstRealTime:
		r.earlySignals = slices.DeleteFunc(r.earlySignals, func(kept inbox.Signal) bool { return kept.Number == sig.Number })
		r.earlySignals = append(r.earlySignals, sig)
	case len(r.earlySignals) < mostEarly:
		r.earlySignals = append(r.earlySignals, sig)
	}
}

// CheckInterrupted returns an error if a request to stop has arrived while no command was running.
// It drops any other signal from that time, since there was no command to forward it to.
func (r *Reaper) CheckInterrupted() error { return r.exclusively(r.checkInterrupted) }

func (r *Reaper) checkInterrupted() error {
	err := r.collectEarly(r.stopsSetUp)
	r.earlySignals = nil
	return err
}

// Await runs work beside the loop, and returns its error. At a request to stop it returns an error
// at once and leaves work running, so the caller should exit. It drops any other signal. Work may
// block, and must not use the Reaper.
func (r *Reaper) Await(work func() error) error {
	return r.exclusively(func() error {
		err := r.await(r.stopsSetUp, work)
		r.earlySignals = nil
		return err
	})
}

// AwaitBeforeRun is Await for work that leads up to Run with these options. It obeys their rewrites, and
// keeps the other signals for Run to forward.
func (r *Reaper) AwaitBeforeRun(options Options, work func() error) error {
	return r.exclusively(func() error { return r.await(options.stopsStart, work) })
}

func (r *Reaper) await(stops stopRule, work func() error) error {
	if err := r.collectEarly(stops); err != nil || work == nil {
		return err
	}
	var result atomic.Pointer[error]
	go func() {
		result.Store(new(work()))
		r.poller.Interrupt()
	}()
	for result.Load() == nil {
		sig := r.wait(nil, never)
		if stops(sig.Number) {
			return stoppedEarly(sig.Number)
		}
		r.keepEarly(sig)
	}
	return cmp.Or(r.collectEarly(stops), *result.Load())
}

// Exec replaces this process with cmd. It returns only with an error, for which ExitStatus gives the status.
func (r *Reaper) Exec(cmd Command) error {
	return r.withCommand(cmd, func() error { return r.exec(cmd) })
}

func (r *Reaper) exec(cmd Command) error {
	p, err := r.prepare(cmd, r.stopsSetUp, 0)
	if err != nil {
		return err
	}
	r.restoreSubreaper() // The setting outlives the exec, and cmd may not reap.
	log.Infof("becoming %s", cmd.Args[0])
	log.Flush()
	if err := r.checkInterrupted(); err != nil {
		return err
	}
	// A signal that comes from now on waits in the kernel, and meets the default action as cmd would.
	err = r.inbox.WithoutOwnSignals(func() error { return spawn.Exec(p, parentDeath.signal) })
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return r.explain(p.Path, errno)
	}
	return err
}

// restoreSubreaper stops being the subreaper that hooks needed, unless our caller had made us one.
func (r *Reaper) restoreSubreaper() {
	if !r.wasSubreaper {
		_ = sys.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0) // Where clearing the flag fails, setting it has failed too.
	}
}
