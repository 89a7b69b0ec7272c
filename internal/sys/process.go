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

// NextChild finds the caller's children without /proc, by trying PIDs upward from after. It returns 0
// at the end. Trying them all takes a second, so after the first child it tries only the next 32,768
// PIDs. A child beyond them is found once the earlier children have gone.
//
//go:nosplit
//go:norace
func NextChild(after int) int {
	const highestPID, usualHighest = 1 << 22, 1 << 15
	for pid := after + 1; pid <= highestPID && (after == 0 || pid <= after+usualHighest); pid++ {
		if IsChild(pid) {
			return pid
		}
	}
	return 0
}

// IsChild reports whether pid is the caller's child, dead or alive.
//
//go:nosplit
//go:norace
func IsChild(pid int) bool { return waitable(unix.P_PID, uintptr(pid)) }

// HasChildren reports whether the caller has any child, dead or alive.
//
//go:nosplit
//go:norace
func HasChildren() bool { return waitable(unix.P_ALL, 0) }

//go:nosplit
//go:norace
func waitable(kind, pid uintptr) bool {
	return Call(unix.SYS_WAITID, kind, pid, 0, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT) >= 0
}

// IsSubreaper reports whether the caller adopts the orphans below it.
func IsSubreaper() bool {
	var set int32
	_, _, _ = unix.RawSyscall(unix.SYS_PRCTL, unix.PR_GET_CHILD_SUBREAPER, uintptr(unsafe.Pointer(&set)), 0)
	return set != 0
}

// OpenProcess returns a pidfd, which still refers to the same process after its PID has been reused.
func OpenProcess(pid int) (int, error) {
	fd, _, errno := unix.RawSyscall(unix.SYS_PIDFD_OPEN, uintptr(pid), 0, 0)
	return result(fd, errno)
}

// SignalProcess sends sig to the process behind a pidfd.
func SignalProcess(pidfd int, sig syscall.Signal) error {
	_, _, errno := unix.RawSyscall6(unix.SYS_PIDFD_SEND_SIGNAL, uintptr(pidfd), uintptr(sig), 0, 0, 0, 0)
	_, err := result(0, errno)
	return err
}
