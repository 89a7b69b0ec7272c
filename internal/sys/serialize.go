package sys

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Serialize leaves signals to one of threads, which are all that this process has. None may end after.
// Two threads that each took one could record them in either order. The runtime unblocks SIGTERM on
// each thread that it makes, and only that thread can block it again, so each is sent deafen.
func (in *Inbox) Serialize(threads []int) {
	receiver := unblockAll()
	for _, thread := range threads {
		if thread != receiver && unix.Tgkill(int(ownPID), thread, deafen) == nil { // Else only the order is at risk.
			in.deafened = append(in.deafened, thread)
		}
	}
}

//go:nosplit
func unblockAll() (thread int) {
	SetMask(unix.SIG_SETMASK, 0)
	return int(call(unix.SYS_GETTID, 0, 0, 0))
}

// Settled reports whether Next has seen each thread answer Serialize, which it does only when it has
// left any handler that it was in. One that is still in the runtime's is about to end this process.
// If not, Settled waits for an instant.
func (in *Inbox) Settled() bool {
	silent := len(in.deafened) - in.answers
	for _, thread := range in.deafened {
		if silent > 0 && unix.Tgkill(int(ownPID), thread, 0) != nil { // It was on its way out.
			silent--
		}
	}
	if silent <= 0 {
		in.deafened, in.answers = nil, 0
		return true
	}
	instant, pipe := unix.NsecToTimespec(int64(time.Millisecond)), unix.PollFd{Fd: int32(in.FD), Events: unix.POLLIN}
	_, _, _ = unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&pipe)), 1, uintptr(unsafe.Pointer(&instant)), 0, 0, 0)
	return false
}
