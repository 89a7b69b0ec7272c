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
// to stop, as WINCH:TERM does. The others are meant for the workload, and must not make a step deaf.
func (o Options) earlyStop() stop {
	early, later := stop{signal: o.StopSignal, interrupts: true}, o.stop()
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
// would end a workload that has only just started, unless they are rewritten or it inherits them as ignored.
func (o Options) stopsStart(sig syscall.Signal) bool {
	s := o.stop()
	_, rewritten := o.Rewrites[sig]
	return s.isRequest(sig) || isInterrupt(sig) && !rewritten && !inbox.Inherited.Ignored.Has(sig)
}

var errNotStarted = errors.New("before the workload started")

func stoppedEarly(sig syscall.Signal) error {
	return exit.With(exit.BySignal(sig), fmt.Errorf("stopped by %s %w", signals.Name(sig), errNotStarted))
}

// mostEarly is how many signals are kept for a workload that has not started.
const mostEarly = 4096

// collectEarly moves what has arrived to r.early, and returns an error if one of them asks to stop.
func (r *Reaper) collectEarly(stops stopRule) error {
	for range mostEarly { // A flood must not hold up the start.
		sig := r.inbox.Next()
		if sig.Number == 0 {
			break
		}
		r.keepEarly(sig)
	}
	if i := slices.IndexFunc(r.early, func(sig inbox.Signal) bool { return stops(sig.Number) }); i >= 0 {
		return stoppedEarly(r.early[i].Number)
	}
	return nil
}

// keepEarly queues the real-time signals and merges the others, as the kernel does.
func (r *Reaper) keepEarly(sig inbox.Signal) {
	const firstRealTime = 32
	switch {
	case sig.Number == 0:
	case sig.Number == unix.SIGCHLD:
		r.mayHaveDeaths = true
	case sig.Number < firstRealTime:
		r.early = slices.DeleteFunc(r.early, func(kept inbox.Signal) bool { return kept.Number == sig.Number })
		r.early = append(r.early, sig)
	case len(r.early) < mostEarly:
		r.early = append(r.early, sig)
	}
}

// CheckInterrupted returns an error if a request to stop has arrived while no command was running.
// It drops any other signal from that time, which nobody was there to take.
func (r *Reaper) CheckInterrupted() error { return r.exclusively(r.checkInterrupted) }

func (r *Reaper) checkInterrupted() error {
	err := r.collectEarly(r.stopsSetUp)
	r.early = nil
	return err
}

// Await runs work beside the loop, and returns its error. At a request to stop it returns that as
// an error at once, and leaves work running: exit then. It drops any other signal. Work may block,
// and must not use the Reaper.
func (r *Reaper) Await(work func() error) error {
	return r.exclusively(func() error {
		err := r.await(r.stopsSetUp, work)
		r.early = nil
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
	err = r.inbox.WithNoneOfOurs(func() error { return spawn.Exec(p, parentDeath.signal) })
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return r.explain(p.Path, errno)
	}
	return err
}

// restoreSubreaper undoes what hooks needed, and leaves what our caller set.
func (r *Reaper) restoreSubreaper() {
	if !r.wasSubreaper {
		_ = sys.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0) // Where it fails, so did setting it.
	}
}
