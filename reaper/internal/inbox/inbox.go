// Package inbox receives this process's signals.
//
// No thread receives them, since any thread may be stuck in a system call. Every thread blocks them,
// and the loop takes them from the kernel's own queue, as tini does. That queue gives out the lowest
// number first, so a flood of real-time signals holds no SIGTERM back.
package inbox

import (
	"slices"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/internal/sys"
)

// Signal is a signal that has arrived. The zero value is none.
type Signal struct {
	Number syscall.Signal
	// value is what sigqueue(3) sent with it, if queued.
	value  uint64
	queued bool
}

const fromSigqueue = -1 // SI_QUEUE

// Send passes s on to a process, with its value. A negative pid is a process group, as for kill(2).
// A group does not get the value, since no system call queues a signal for a group.
func (s Signal) Send(pid int) error {
	if s.queued && pid > 0 {
		info := sys.SignalInfo{Number: int32(s.Number), Code: fromSigqueue, PID: ownPID, UID: uint32(unix.Getuid()), Value: s.value}
		if sys.QueueSignal(pid, &info) == nil { // This fails if the receiver's queue is full, and kill does not.
			return nil
		}
	}
	return unix.Kill(pid, s.Number)
}

// Inbox yields this process's signals.
type Inbox struct {
	// FD is readable when Next has more.
	FD int
}

// Open makes every thread block the signals. It comes after Catch, and no thread may end after it:
// under gVisor, FD works only while the thread that opened it lives.
func Open() (*Inbox, error) {
	fd, err := sys.SignalFD(taken)
	if err != nil {
		return nil, err
	}
	raiseBlockSignal()
	awaitAllThreads()
	return &Inbox{FD: fd}, nil
}

// raisedByWrites are what the kernel sends us when a line of our log cannot be written.
var raisedByWrites = []syscall.Signal{unix.SIGPIPE, unix.SIGXFSZ}

// Next returns the next signal, or none.
func (in *Inbox) Next() Signal {
	if sig := takeCaught(); sig != 0 {
		return Signal{Number: sig}
	}
	var info sys.SignalInfo
	for sys.TakePending(taken, &info) {
		sig := syscall.Signal(info.Number)
		if info.PID != ownPID || !slices.Contains(raisedByWrites, sig) {
			return Signal{sig, info.Value, info.Code == fromSigqueue}
		}
	}
	return Signal{}
}

// takeCaught returns a signal that the handler has caught, or 0. The order of their arrival is not
// known, so SIGCONT goes last: a SIGTSTP after it would leave the workload stopped.
func takeCaught() syscall.Signal {
	take := func(sig syscall.Signal) bool {
		return atomic.LoadUint32(&caught[sig]) != 0 && atomic.SwapUint32(&caught[sig], 0) != 0
	}
	for sig := syscall.Signal(1); sig <= sys.LastSignal; sig++ {
		if sig != unix.SIGCONT && take(sig) {
			return sig
		}
	}
	if take(unix.SIGCONT) {
		return unix.SIGCONT
	}
	return 0
}

// Suspend stops this process as the default action of sig does. Stopping cancels a SIGCONT that is
// on its way, and nobody would send another. So Suspend refuses while any signal waits to be read.
// A SIGCONT in the very instant of the stop is still lost, as it is to any program that catches SIGTSTP.
//
//go:nosplit
func (in *Inbox) Suspend(sig syscall.Signal) (done bool) {
	pid, thread := uintptr(sys.Call(unix.SYS_GETPID, 0, 0, 0, 0)), uintptr(sys.Call(unix.SYS_GETTID, 0, 0, 0, 0))
	mask := sys.SetMask(unix.SIG_SETMASK, sys.All)
	done = sys.Pending()&taken == 0
	if done {
		sys.Sigaction(sig, &sys.Default, nil)
		sys.Call(unix.SYS_TGKILL, pid, thread, uintptr(sig), 0)
		sys.SetMask(unix.SIG_UNBLOCK, 1<<(uint(sig-1)%sys.LastSignal)) // We stop here, unless a SIGCONT has come since.
		sys.SetMask(unix.SIG_SETMASK, sys.All)
		sys.Sigaction(sig, &catch, nil)
	}
	sys.SetMask(unix.SIG_SETMASK, mask)
	return done
}
