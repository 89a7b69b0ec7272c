package sys

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Reap collects one dead child, and does not wait for one. The pid is 0 if none has died.
//
//go:nosplit
//go:norace
func Reap() (pid int, how syscall.WaitStatus, hasChildren bool) {
	const anyChild = ^uintptr(0)
	const stopped = 0x7f // The wait status of a child that has asked to be traced, and has stopped.
	for {
		pid = Call(unix.SYS_WAIT4, anyChild, uintptr(unsafe.Pointer(&how)), unix.WNOHANG, 0)
		if pid <= 0 || how&stopped != stopped {
			return max(pid, 0), how, pid >= 0
		}
	}
}

// IsSubreaper reports whether the caller adopts the orphans below it.
func IsSubreaper() bool {
	var set int32
	_, _, _ = unix.RawSyscall(unix.SYS_PRCTL, unix.PR_GET_CHILD_SUBREAPER, uintptr(unsafe.Pointer(&set)), 0)
	return set != 0
}

// BecomeSubreaper makes the caller the parent of every orphan below it, as PID 1 is anyway.
// A gVisor without subreapers lets PID 1 set the flag all the same, but not read it back.
func BecomeSubreaper() error {
	err := Prctl(unix.PR_SET_CHILD_SUBREAPER, 1)
	if err == nil && !IsSubreaper() {
		return unix.EINVAL
	}
	return err
}

// OpenProcess returns a pidfd, which still refers to the same process after its PID has been reused.
func OpenProcess(pid int) (int, error) {
	fd, _, errno := unix.RawSyscall(unix.SYS_PIDFD_OPEN, uintptr(pid), 0, 0)
	return result(fd, errno)
}

// SignalProcess sends sig to the process behind a pidfd.
func SignalProcess(pidfd int, sig syscall.Signal) error {
	_, _, errno := unix.RawSyscall6(unix.SYS_PIDFD_SEND_SIGNAL, uintptr(pidfd), uintptr(sig), 0, 0, 0, 0)
	return AsError(errno)
}
