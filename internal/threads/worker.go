package threads

import (
	"errors"
	"sync/atomic"
	"time"
)

// ErrStalled says that a Worker is stuck, as on a hung mount.
var ErrStalled = errors.New("the kernel does not answer; look for a hung mount")

// Worker does work that may block, one piece at a time, for goroutines that must not. So it never
// takes more than one thread.
type Worker struct {
	// busy holds a value while a piece of work runs.
	busy chan struct{}
	// stalled says that a caller has given up waiting for the piece that is running.
	stalled atomic.Bool
	// patience is how long Do waits for one piece.
	patience time.Duration
}

// NewWorker returns an idle Worker with a long patience, for work that its callers need.
func NewWorker() *Worker { return NewWorkerWithPatience(2 * time.Second) }

// NewWorkerWithPatience returns an idle Worker whose callers give up after patience.
func NewWorkerWithPatience(patience time.Duration) *Worker {
	return &Worker{busy: make(chan struct{}, 1), patience: patience}
}

// patienceStep is the unit in which Do counts its wait. It counts steps and not the clock, so that
// the time for which a container was frozen or stopped is not mistaken for a stall.
const patienceStep = 100 * time.Millisecond

// Do runs work on w and returns its results. If work takes too long, Do returns ErrStalled and leaves
// it running, so work must write to nothing that the caller uses. Until that work ends, each further
// call fails at once. A nil Worker runs work on the calling goroutine.
func Do[T any](w *Worker, work func() (T, error)) (T, error) {
	if w == nil {
		return work()
	}
	var none, result T
	var err error
	if w.stalled.Load() {
		return none, ErrStalled
	}
	done := w.Start(func() { result, err = work() })
	step := time.NewTicker(patienceStep)
	defer step.Stop()
	for range w.patience / patienceStep {
		select {
		case <-done:
			return result, err
		case <-step.C:
		}
	}
	w.stalled.Store(true)
	go func() {
		<-done
		w.stalled.Store(false)
	}()
	return none, ErrStalled
}

// Start runs work when w is free, and does not wait. The channel is closed when work has ended.
func (w *Worker) Start(work func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		w.busy <- struct{}{}
		onSharedThread(work)
		<-w.busy
		close(done)
	}()
	return done
}
