// Package sys holds the code that goes round the Go runtime: the signal handler, the forks, and
// the calls that must keep their thread. Each has a plain Go face.
//
// An ordinary system call lets the runtime pass its processor to another thread, which it may have
// to create, and that is fatal when no PID is free. The calls here do not. In return they must not
// block, since no other goroutine runs meanwhile.
package sys

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Read is read(2), for a descriptor that does not block.
func Read(fd int, buffer []byte) (int, error) {
	n, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(buffer))), uintptr(len(buffer)))
	return result(n, errno)
}

// Close is close(2), for a descriptor that has nothing to report.
func Close(fd int) { _, _, _ = unix.RawSyscall(unix.SYS_CLOSE, uintptr(fd), 0, 0) }

func result(n uintptr, errno syscall.Errno) (int, error) {
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// WriteNow writes what fd takes without waiting, even if it is a blocking descriptor. Linux offers
// that for sockets, and for pipes from 6.4 on.
func WriteNow(fd int, data []byte) (int, error) {
	const currentOffset = ^uintptr(0)
	vector := unix.Iovec{Base: unsafe.SliceData(data), Len: uint64(len(data))}
	n, _, errno := unix.RawSyscall6(unix.SYS_PWRITEV2, uintptr(fd), uintptr(unsafe.Pointer(&vector)), 1, currentOffset, 0, unix.RWF_NOWAIT)
	return result(n, errno)
}

// Stalled reports whether a write to fd would have to wait.
func Stalled(fd int) bool {
	var noWait unix.Timespec
	poll := unix.PollFd{Fd: int32(fd), Events: unix.POLLOUT}
	n, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&poll)), 1, uintptr(unsafe.Pointer(&noWait)), 0, 0, 0)
	return n == 0 && errno == 0
}

// Fcntl is fcntl(2), for a command that takes a number.
func Fcntl(fd, command, argument int) (int, error) {
	n, _, errno := unix.RawSyscall(unix.SYS_FCNTL, uintptr(fd), uintptr(command), uintptr(argument))
	return result(n, errno)
}

// Prctl is prctl(2), for an option that takes a number.
func Prctl(option, value int) error {
	_, _, errno := unix.RawSyscall6(unix.SYS_PRCTL, uintptr(option), uintptr(value), 0, 0, 0, 0)
	_, err := result(0, errno)
	return err
}

// Ioctl is ioctl(2) on a terminal. A process in the background is not stopped for it.
//
//go:nosplit
func Ioctl(fd int, request uintptr, value *int32) bool {
	mask := SetMask(unix.SIG_BLOCK, 1<<(unix.SIGTTOU-1))
	_, _, errno := syscall.RawSyscall6(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(value)), 0, 0, 0)
	SetMask(unix.SIG_SETMASK, mask)
	return errno == 0
}

// IsTerminal reports whether fd is one.
func IsTerminal(fd int) bool {
	var unread int32
	var stat unix.Stat_t
	_, _, errno := unix.RawSyscall(unix.SYS_FSTAT, uintptr(fd), uintptr(unsafe.Pointer(&stat)), 0)
	return errno == 0 && stat.Mode&unix.S_IFMT == unix.S_IFCHR && Ioctl(fd, unix.TIOCOUTQ, &unread)
}

// call makes a system call that takes no pointer, and whose failure needs no reason. That is failed.
//
//go:nosplit
//go:norace
func call(trap, a, b, c uintptr) uintptr {
	n, _, _ := syscall.RawSyscall6(trap, a, b, c, 0, 0, 0)
	return n
}

const failed = ^uintptr(0)

// openToRead takes a path that ends in a NUL.
//
//go:nosplit
//go:norace
func openToRead(path string) (fd uintptr) {
	here := unix.AT_FDCWD
	fd, _, _ = syscall.RawSyscall6(unix.SYS_OPENAT, uintptr(here), uintptr(unsafe.Pointer(unsafe.StringData(path))), unix.O_RDONLY, 0, 0, 0)
	return fd
}

// NewEventFD returns a descriptor that leads to no file, so that closing it never waits for a server.
func NewEventFD() (int, error) { return unix.Eventfd(0, unix.EFD_CLOEXEC) }
