package sys

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Accept takes a connection from a non-blocking listener. The connection is non-blocking too.
func Accept(listener int) (int, error) {
	fd, _, errno := unix.RawSyscall6(unix.SYS_ACCEPT4, uintptr(listener), 0, 0, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0, 0)
	return result(fd, errno)
}

// Send writes as much as a socket takes at once, and raises no SIGPIPE.
func Send(socket int, data []byte) (int, error) {
	const flags = unix.MSG_NOSIGNAL | unix.MSG_DONTWAIT
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(socket), uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)), flags, 0, 0)
	return result(n, errno)
}
