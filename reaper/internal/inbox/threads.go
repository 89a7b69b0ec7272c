package inbox

import (
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/sys"
	"initbox/internal/threads"
)

func raiseBlockSignal() { _ = unix.Kill(int(ownPID), blockSignal) } // Even a full signal queue takes what kill(2) sends.

// awaitAllThreads returns when every thread has had blockSignal. A thread takes that signal only
// after it has left any handler. So this also waits for a thread that got a fatal signal just before
// Catch, and is about to end this process from the runtime's handler.
func awaitAllThreads() {
	const patience = 500 * time.Millisecond // A thread that never answers must not hold up the start.
	for began := time.Now(); !allThreadsBlock() && time.Since(began) < patience; {
		sys.Call(unix.SYS_SCHED_YIELD, 0, 0, 0, 0)
		if time.Since(began) > time.Millisecond {
			time.Sleep(100 * time.Microsecond)
		}
	}
}

func allThreadsBlock() bool {
	return int(atomic.LoadUint32(&maskedThreads)) >= threads.Count() && sys.Pending().Has(blockSignal)
}

// WithoutOwnSignals runs exec, which is to replace this process. First it discards the signals that we
// have raised ourselves, which would reach the new program. If exec returns, the Inbox still works.
func (in *Inbox) WithoutOwnSignals(exec func() error) error {
	awaitAllThreads()
	sys.Discard(append([]syscall.Signal{blockSignal}, raisedByWrites...)...)
	defer raiseBlockSignal()
	defer catchAll()
	return exec()
}
