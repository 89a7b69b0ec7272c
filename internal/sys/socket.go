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

// Send writes as much as a socket takes at once, and raises no SIGPIPE. If more follows, the kernel holds
// data back to send both in one packet.
func Send(socket int, data []byte, moreFollows bool) (int, error) {
	flags := uintptr(unix.MSG_NOSIGNAL | unix.MSG_DONTWAIT)
	if moreFollows {
		flags |= unix.MSG_MORE
	}
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(socket), uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)), flags, 0, 0)
	return result(n, errno)
}

// EndSending tells a socket's peer that nothing follows what has been sent.
func EndSending(socket int) {
	_, _, _ = unix.RawSyscall(unix.SYS_SHUTDOWN, uintptr(socket), unix.SHUT_WR, 0) // It fails only if the peer has gone.
}
