package threads

import (
	"errors"

	"golang.org/x/sys/unix"

	"initbox/internal/sys"
)

// ErrSignalQueueFull is the error of an OnEveryThread that has not run its change, which would have hung.
var ErrSignalQueueFull = errors.New("this user's queue of signals is full, and each thread needs one; raise the limit (ulimit -i)")

// OnEveryThread runs change, which uses the runtime to make a system call on every thread, as syscall.Setuid does.
//
// For that the runtime stops all goroutines, sends each thread a signal, and waits for the answers
// without limit. So no thread may be stuck, and the kernel must have room to queue those signals.
// OnEveryThread itself may block.
func OnEveryThread(change func() error) error {
	blocking.Lock()
	defer blocking.Unlock()
	if !canQueueSignals(Count()) {
		return ErrSignalQueueFull
	}
	return change()
}

// canQueueSignals reports whether the kernel has room to queue count signals. It sends them to its own
// thread, and takes them back.
//
//go:nosplit
func canQueueSignals(count int) bool {
	const sig = 34 // Any real-time signal will do: the kernel gives out a thread's own before the process's.
	pid, thread := uintptr(sys.Call(unix.SYS_GETPID, 0, 0, 0, 0)), uintptr(sys.Call(unix.SYS_GETTID, 0, 0, 0, 0))
	mask := sys.SetMask(unix.SIG_SETMASK, sys.All)
	queued := 0
	for queued < count && sys.Call(unix.SYS_TGKILL, pid, thread, sig, 0) == 0 {
		queued++
	}
	var unused sys.SignalInfo
	for range queued {
		sys.TakePending(1<<(sig-1), &unused)
	}
	sys.SetMask(unix.SIG_SETMASK, mask)
	return queued == count
}
