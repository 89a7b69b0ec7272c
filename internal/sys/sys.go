// Package sys wraps the system calls that never wait, and has the poller and the clock.
//
// An ordinary system call lets the runtime pass its processor to another thread, which it may have
// to create, and that is fatal when no PID is free. The calls here keep their processor. In return
// they must not block, since no other goroutine runs meanwhile. So none of them takes a path.
//
// The nosplit functions may also be called after a fork.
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

// ReadFromStart is pread(2) at offset 0, for a file of the kernel that does not block.
func ReadFromStart(fd int, buffer []byte) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_PREAD64, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(buffer))), uintptr(len(buffer)), 0, 0, 0)
	return result(n, errno)
}

// Close is close(2), for a descriptor that leads to no file system: on FUSE or NFS, even a close can block.
func Close(fd int) { _, _, _ = unix.RawSyscall(unix.SYS_CLOSE, uintptr(fd), 0, 0) }

// Fcntl is fcntl(2), for a command that takes a number.
func Fcntl(fd, command, argument int) (int, error) {
	n, _, errno := unix.RawSyscall(unix.SYS_FCNTL, uintptr(fd), uintptr(command), uintptr(argument))
	return result(n, errno)
}

// Prctl is prctl(2), for an option that takes a number.
func Prctl(option, value int) error {
	_, _, errno := unix.RawSyscall6(unix.SYS_PRCTL, uintptr(option), uintptr(value), 0, 0, 0, 0)
	return AsError(errno)
}

// Ioctl is ioctl(2) on a terminal or a pipe. A caller in the background of a terminal has to block SIGTTOU.
//
//go:nosplit
//go:norace
func Ioctl(fd int, request uintptr, value *int32) (succeeded bool) {
	return Call(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(value)), 0) >= 0
}

// Call makes a system call whose fifth argument, if it has one, is 0. It returns the result, or the
// negative of an errno. It is assembly because code that runs after a fork has only 800 bytes of
// stack, of which package syscall takes more than half in a debug build.
func Call(trap, a, b, c, d uintptr) (result int)

// Errno returns the error in what Call has returned, or 0.
//
//go:nosplit
//go:norace
func Errno(result int) syscall.Errno { return syscall.Errno(max(-result, 0)) }

// AsError returns errno as an error, which is nil for 0.
func AsError(errno syscall.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}

// OutOfDescriptors reports whether an error is the fault of the limit on open files.
func OutOfDescriptors(err error) bool { return err == unix.EMFILE || err == unix.ENFILE }

func result(n uintptr, errno syscall.Errno) (int, error) {
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
