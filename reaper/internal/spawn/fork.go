// Package spawn has all that runs after a fork: the start of a child, and the keeper.
//
// A fork is a copy of one thread of a Go program, so it must never reach the runtime. It may run only
// nosplit code that makes raw calls on memory prepared before, and it ends in an exec or an exit.
// A test of package threads checks that in the built binary.
package spawn

import (
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"initbox/internal/sys"
)

// fork returns 0 in the child, which keeps all signals blocked.
//
//go:nosplit
//go:norace
func fork() (pid int, errno syscall.Errno) {
	mask := sys.SetMask(unix.SIG_SETMASK, sys.All)
	pid = clone()
	if pid != 0 {
		sys.SetMask(unix.SIG_SETMASK, mask)
	}
	return pid, sys.Errno(pid)
}

// clone is fork for a caller that has all signals blocked already. It returns a failure as sys.Call does.
//
//go:nosplit
//go:norace
func clone() (pid int) {
	if runtime.GOARCH == "s390x" { // There the stack comes before the flags.
		return sys.Call(unix.SYS_CLONE, 0, uintptr(unix.SIGCHLD), 0, 0)
	}
	return sys.Call(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0)
}

//go:nosplit
//go:norace
func exit(status uintptr) { sys.Call(unix.SYS_EXIT_GROUP, status, 0, 0, 0) }

// openToRead takes a path that ends in a NUL.
//
//go:nosplit
//go:norace
func openToRead(path string) (fd int) {
	here := unix.AT_FDCWD
	return sys.Call(unix.SYS_OPENAT, uintptr(here), uintptr(unsafe.Pointer(unsafe.StringData(path))), unix.O_RDONLY, 0)
}

// resetActions ignores the signals in ignored, and gives the others their default action. It leaves
// a signal in except as it is, unless that signal is in ignored too.
//
//go:nosplit
//go:norace
func resetActions(ignored, except sys.Mask) {
	for sig := syscall.Signal(1); sig <= sys.LastSignal; sig++ {
		if ignored.Has(sig) {
			sys.Sigaction(sig, &sys.Ignore, nil)
		} else if !except.Has(sig) {
			sys.Sigaction(sig, &sys.Default, nil)
		}
	}
}
