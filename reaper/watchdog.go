package reaper

import (
	"fmt"
	"math/bits"
	"sync/atomic"
	"time"

	"initbox/internal/log"
	"initbox/internal/text"
)

// Watchdog stops the workload when Check keeps failing. The zero value is off.
type Watchdog struct {
	// Interval is the pause before each check.
	Interval time.Duration
	// Failures is how many in a row it takes. If it is negative, the watchdog only warns.
	Failures int
	// Begin, if set, runs once before the first pause, when the workload has started.
	Begin func()
	// Check runs beside the loop and may block, but must start no goroutine that does.
	Check func() error
	// TerminationLog is the file that gets the reason.
	TerminationLog string
}

// watch is a Watchdog at work.
type watch struct {
	stopped, tripped atomic.Bool
	wake             chan struct{}
}

func (w Watchdog) start() *watch {
	state := &watch{wake: make(chan struct{}, 1)}
	if w.Interval > 0 {
		go w.run(state)
	}
	return state
}

func (w *watch) stop() { w.stopped.Store(true) }

func (w Watchdog) run(state *watch) {
	if w.Begin != nil {
		w.Begin()
	}
	for failures := 0; ; {
		time.Sleep(w.Interval)
		if state.stopped.Load() {
			return
		}
		err := w.Check()
		switch {
		case state.stopped.Load():
			return
		case err == nil && failures > 0:
			log.Warnf("watchdog: healthy again after %s", text.Count(failures, "failed check"))
			failures = 0
		case err == nil:
		case w.Failures >= 0 && failures+1 >= w.Failures:
			reason := fmt.Sprintf("watchdog: stopping the workload after %s: %v", text.Count(failures+1, "failed check"), err)
			log.Errorf("%s", reason)
			log.WriteTermination(w.TerminationLog, reason)
			state.tripped.Store(true)
			state.wake <- struct{}{}
			return
		default:
			failures++
			w.warn(failures, err)
		}
	}
}

// warn tells of the first failure. A watchdog that will never act tells again each time that their
// number has doubled.
func (w Watchdog) warn(failures int, err error) {
	switch {
	case w.Failures >= 0 && failures == 1:
		log.Warnf("watchdog: check failed (1 of %d): %v", w.Failures, err)
	case w.Failures >= 0:
	case failures == 1:
		log.Warnf("watchdog: check failed: %v", err)
	case bits.OnesCount(uint(failures)) == 1:
		log.Warnf("watchdog: still failing after %d checks: %v", failures, err)
	}
}
