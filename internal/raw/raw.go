// Package raw holds the code that goes round the Go runtime: the signal handler, the forks, and
// the calls that must keep their thread. Each has a plain Go face.
//
// An ordinary system call lets the runtime pass its processor to another thread, which it may have
// to create, and that is fatal when no PID is free. The calls here do not. In return they must not
// block, since no other goroutine runs meanwhile.
package raw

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
