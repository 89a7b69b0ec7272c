package raw

import "golang.org/x/sys/unix"

// EndSending tells a socket's peer that nothing follows what has been sent.
func EndSending(socket int) {
	_, _, _ = unix.RawSyscall(unix.SYS_SHUTDOWN, uintptr(socket), unix.SHUT_WR, 0) // It fails only if the peer has gone.
}
