package sys

import (
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// fork returns 0 in the child, which keeps all signals blocked. That is a copy of one thread of a
// Go program, so it must never reach the scheduler: it may run only nosplit code that makes raw
// calls on memory prepared before, and it ends in an exec or an exit.
//
//go:nosplit
//go:norace
func fork(flags uintptr) (pid int, errno syscall.Errno) {
	first, second := flags, uintptr(0) // Flags, then stack.
	if runtime.GOARCH == "s390x" {
		first, second = second, first
	}
	mask := SetMask(unix.SIG_SETMASK, All)
	n, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, first, second, 0, 0, 0, 0)
	if n != 0 {
		SetMask(unix.SIG_SETMASK, mask)
	}
	return int(n), errno
}

//go:nosplit
//go:norace
func exit(status uintptr) { call(unix.SYS_EXIT_GROUP, status, 0, 0) }
