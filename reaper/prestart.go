package reaper

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/program"
	"initbox/internal/signals"
	"initbox/internal/sys"
)

// earlyStop is a stop before the workload has started.
func (r *Reaper) earlyStop() stop { return stop{signal: r.stopSignal, interrupts: true} }

func stoppedEarly(sig syscall.Signal) error {
	return exit.With(exit.BySignal(sig), fmt.Errorf("stopped by %s before the workload started", signals.Name(sig)))
}

// collectEarly moves what has arrived to r.early, and returns an error if one of them asks to stop.
func (r *Reaper) collectEarly(s stop) error {
	const most, patience = 4096, 500 * time.Millisecond // Neither a flood nor a thread may hold up the start.
	for deadline := time.Now().Add(patience); len(r.early) < most && !passed(deadline); {
		sig := r.inbox.Next()
		if r.keepEarly(sig); sig.Number == 0 && r.inbox.Settled() {
			break
		}
	}
	if i := slices.IndexFunc(r.early, func(sig sys.Signal) bool { return s.isRequest(sig.Number) }); i >= 0 {
		return stoppedEarly(r.early[i].Number)
	}
	return nil
}

func (r *Reaper) keepEarly(sig sys.Signal) {
	if sig.Number == unix.SIGCHLD {
		r.mayHaveDeaths = true
	} else if sig.Number != 0 {
		r.early = append(r.early, sig)
	}
}

// CheckInterrupted returns an error if a request to stop has arrived while no command was running.
// It drops any other signal from that time, which nobody was there to take.
func (r *Reaper) CheckInterrupted() error {
	err := r.collectEarly(r.earlyStop())
	r.early = nil
	return err
}

// Await runs work beside the loop, and returns its error. At a request to stop it returns that as
// an error at once, and leaves work running: exit then. Work may block, and must not use the
// Reaper. Any threads that it makes the runtime create are ended afterwards.
func (r *Reaper) Await(work func() error) error {
	if err := r.CheckInterrupted(); err != nil {
		return err
	}
	var result atomic.Pointer[error]
	go func() {
		result.Store(new(work()))
		r.poller.Interrupt()
	}()
	for s := r.earlyStop(); result.Load() == nil; {
		if sig := r.wait(nil, never).Number; s.isRequest(sig) {
			return stoppedEarly(sig)
		}
	}
	return cmp.Or(*result.Load(), r.reserveThreads(baseWorkers))
}

// Exec replaces this process with cmd. It returns only with an error.
func (r *Reaper) Exec(cmd Command) error {
	p, err := r.prepare(cmd)
	if err != nil {
		return err
	}
	r.restoreSubreaper() // The setting outlives the exec, and cmd may not reap.
	log.Infof("becoming %s", cmd.Args[0])
	log.Flush()
	err = sys.Exec(p, func() error {
		r.serializeSignals()
		return r.CheckInterrupted()
	})
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return program.Explain(p.Path, errno)
	}
	return err
}

// restoreSubreaper undoes what hooks needed, and leaves what our caller set.
func (r *Reaper) restoreSubreaper() {
	if !r.wasSubreaper {
		_ = sys.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0) // Where it fails, so did setting it.
	}
}
