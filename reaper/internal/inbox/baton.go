package inbox

import (
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/sys"
	"initbox/internal/threads"
)

func raiseBaton() { _ = unix.Kill(int(ownPID), baton) } // Even a full signal queue takes what kill(2) sends.

// awaitBaton returns when every thread has had the baton. A thread takes it only when it has left
// any handler that it was in, and one that is still in the runtime's is about to end this process.
func awaitBaton() {
	const patience = 500 * time.Millisecond // A thread that never answers must not hold up the start.
	for began := time.Now(); !batonRests() && time.Since(began) < patience; {
		sys.Call(unix.SYS_SCHED_YIELD, 0, 0, 0, 0)
		if time.Since(began) > time.Millisecond {
			time.Sleep(100 * time.Microsecond)
		}
	}
}

func batonRests() bool {
	return int(atomic.LoadUint32(&blockingThreads)) >= threads.Count() && sys.Pending().Has(baton)
}

// StepAside runs exec, which is to replace this process, with none of our own signals pending: they
// would reach the new program. If exec returns, the Inbox works on.
func (in *Inbox) StepAside(exec func() error) error {
	awaitBaton()
	sys.Discard(append([]syscall.Signal{baton}, raisedByWrites...)...)
	defer raiseBaton()
	defer catchAll()
	return exec()
}
