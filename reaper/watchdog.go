package reaper

import (
	"fmt"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/self"
	"initbox/internal/signals"
	"initbox/internal/text"
	"initbox/reaper/internal/loop"
)

// Watchdog stops the workload when Check keeps failing. The zero value is off.
type Watchdog struct {
	// Interval is the pause before each check.
	Interval time.Duration
	// Failures is how many checks must fail in a row, and 0 counts as 1. If it is negative, the watchdog only warns.
	Failures int
	// Configure, if set, gets the workload's environment, perhaps more than once. If it fails, Run returns its error.
	Configure func(env []string) error
	// Prepare, if set, runs after Configure, just before the workload starts, and may block. If it fails, Run returns its error.
	Prepare func() error
	// Begin, if set, runs once before the first pause, when the workload has started. It may block.
	Begin func()
	// Serves says that Begin starts the server of a healthz.Monitor, which takes a thread.
	Serves bool
	// Check runs beside the loop and may block, but must start no goroutine that blocks in a system call.
	Check func() error
	// TerminationLog, if set, is the file that gets the reason for the stop, or for the restart of Options.RestartIfStuck.
	TerminationLog string
}

func (w Watchdog) prepare(l *loop.Loop, stops loop.StopRule, env []string) error {
	if w.Interval == 0 {
		return nil
	}
	return l.Await(stops, func() (err error) {
		if w.Configure != nil {
			err = w.Configure(env)
		}
		if w.Prepare != nil && err == nil {
			err = w.Prepare()
		}
		return err
	})
}

// watch is a Watchdog at work.
type watch struct {
	stopped atomic.Bool
	// possibleStopSignal is the last signal that arrived and that some images use as their STOPSIGNAL.
	possibleStopSignal atomic.Int32
	restart            *restart
}

func (w Watchdog) start(restart *restart) *watch {
	state := &watch{restart: restart}
	if w.Interval > 0 {
		go w.run(state)
	}
	return state
}

func (w *watch) stop() { w.stopped.Store(true) }

func (w *watch) noteSignal(sig syscall.Signal) {
	if sig == unix.SIGINT || sig == unix.SIGQUIT || sig == unix.SIGWINCH || sig == unix.SIGUSR1 {
		w.possibleStopSignal.Store(int32(sig))
	}
}

// stopSignalHint returns advice for a workload that may have failed its checks because it was shutting down.
// initbox only advises, and never guesses the stop signal: to a JVM, SIGQUIT asks for no more than a thread dump.
func (w *watch) stopSignalHint() string {
	sig := syscall.Signal(w.possibleStopSignal.Load())
	if sig == 0 {
		return ""
	}
	return fmt.Sprintf(" | it had been sent %s; if that is the image's STOPSIGNAL, give it to --stop-signal", signals.Name(sig))
}

func (w Watchdog) run(state *watch) {
	if w.Begin != nil {
		w.Begin()
	}
	for failures := 0; ; {
		self.DropPages()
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
			state.restart.ask(fmt.Sprintf("watchdog: stopping the workload after %s: %v%s",
				text.Count(failures+1, "failed check"), err, state.stopSignalHint()))
			return
		default:
			failures++
			w.warn(failures, err)
		}
	}
}

// warn logs the first failure. A watchdog that only warns logs again each time that the number of
// failures has doubled.
func (w Watchdog) warn(failures int, err error) {
	switch {
	case w.Failures >= 0 && failures == 1:
		log.Warnf("watchdog: check failed (1 of %d): %v", w.Failures, err)
	case w.Failures >= 0:
	case failures == 1:
		log.Warnf("watchdog: check failed: %v", err)
	case text.WorthRepeating(failures):
		log.Warnf("watchdog: still failing after %d checks: %v", failures, err)
	}
}
