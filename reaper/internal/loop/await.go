package loop

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
	"initbox/internal/signals"
	"initbox/reaper/internal/deadline"
	"initbox/reaper/internal/inbox"
)

// A StopRule reports whether a signal asks to give up the start.
type StopRule func(syscall.Signal) bool

// ErrNotStarted is in the error of a start that a signal has stopped.
var ErrNotStarted = errors.New("before the workload started")

func stoppedEarly(sig syscall.Signal) error {
	return exit.With(exit.BySignal(sig), fmt.Errorf("stopped by %s %w", signals.Name(sig), ErrNotStarted))
}

// Await runs work beside the loop, and returns its error. Work may block, and must not use the Loop.
// At a request to stop, Await returns an error at once and leaves work running. It keeps any other
// signal for the next command.
func (l *Loop) Await(stops StopRule, work func() error) error {
	if err := l.CheckStopped(stops); err != nil {
		return err
	}
	var result atomic.Pointer[error]
	go func() {
		result.Store(new(work()))
		l.Interrupt()
	}()
	for result.Load() == nil {
		sig := l.Wait(deadline.Never)
		if stops(sig.Number) {
			return stoppedEarly(sig.Number)
		}
		l.Keep(sig)
	}
	return cmp.Or(l.CheckStopped(stops), *result.Load())
}

// mostEarly is how many signals are kept for a command that has not started.
const mostEarly = 4096

// CheckStopped keeps the pending signals for the next command, and returns an error if one of them asks to stop.
func (l *Loop) CheckStopped(stops StopRule) error {
	for range mostEarly { // A flood must not hold up the start.
		sig := l.inbox.Next()
		if sig.Number == 0 {
			break
		}
		l.Keep(sig)
	}
	if i := slices.IndexFunc(l.earlySignals, func(sig inbox.Signal) bool { return stops(sig.Number) }); i >= 0 {
		return stoppedEarly(l.earlySignals[i].Number)
	}
	return nil
}

// Keep keeps sig for the next command. As in the kernel, real-time signals queue up, and any other
// signal is kept only once.
func (l *Loop) Keep(sig inbox.Signal) {
	const firstRealTime = 32
	switch {
	case sig.Number == 0:
	case sig.Number == unix.SIGCHLD:
		l.mayHaveDeaths = true
	case sig.Number < firstRealTime:
		l.earlySignals = slices.DeleteFunc(l.earlySignals, func(kept inbox.Signal) bool { return kept.Number == sig.Number })
		l.earlySignals = append(l.earlySignals, sig)
	case len(l.earlySignals) < mostEarly:
		l.earlySignals = append(l.earlySignals, sig)
	}
}

// DropKept forgets the signals that were kept for the next command.
func (l *Loop) DropKept() { l.earlySignals = nil }
