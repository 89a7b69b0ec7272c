package main

import (
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/internal/sys"
)

// fate is what a forked child does. It can run no ordinary Go code.
type fate int

const (
	exits fate = iota
	sleeps
	sleepsWithChild
	// leavesOrphan forks a child that exits, and exits without waiting for it.
	leavesOrphan
	// hops ignores SIGTERM, and for ever forks a successor and exits.
	hops
)

func mustFork(f fate) int {
	pid, errno := fork(f, 0)
	if errno != 0 {
		must(errno)
	}
	return pid
}

//go:nosplit
func fork(f fate, flags uintptr) (int, syscall.Errno) {
	mask := sys.SetMask(unix.SIG_SETMASK, sys.All)
	pid, errno := clone(flags)
	if pid != 0 || errno != 0 {
		sys.SetMask(unix.SIG_SETMASK, mask)
		return int(pid), errno
	}
	switch f {
	case sleeps, sleepsWithChild:
		if f == sleepsWithChild {
			_, _ = clone(0)
		}
		for fd := range uintptr(3) {
			_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, fd, 0, 0, 0, 0, 0)
		}
		for { // With every signal blocked, only SIGKILL ends this.
			_, _, _ = syscall.RawSyscall6(unix.SYS_PPOLL, 0, 0, 0, 0, 0, 0)
		}
	case leavesOrphan:
		_, _ = clone(0)
	case hops:
		for pid == 0 || errno != 0 {
			pid, errno = clone(0)
		}
	case exits:
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	return 0, 0
}

//go:nosplit
func clone(flags uintptr) (pid uintptr, errno syscall.Errno) {
	first, second := flags|uintptr(unix.SIGCHLD), uintptr(0)
	if runtime.GOARCH == "s390x" {
		first, second = second, first
	}
	pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE, first, second, 0, 0, 0, 0)
	return pid, errno
}

// awaitDeath reaps pid, unless flags is WNOWAIT.
func awaitDeath(pid, flags int) {
	for unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|flags, nil) == unix.EINTR {
		continue
	}
}

func reapAll() {
	for {
		if pid, _ := unix.Wait4(-1, nil, unix.WNOHANG, nil); pid <= 0 {
			return
		}
	}
}
