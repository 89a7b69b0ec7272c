package reaper

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"initbox/internal/signals"
)

// terminal is our controlling terminal, if standard input is that.
type terminal struct {
	// ours says that we started in its foreground, so that it is ours to hand on. Taking it from
	// the background would rob the user's shell.
	ours bool
}

func findTerminal() terminal {
	var foreground int32
	return terminal{ours: ioctl(unix.TIOCGPGRP, &foreground) && int(foreground) == unix.Getpgrp()}
}

// takeBack puts our process group in the foreground again, for a calling script that reads on.
func (t terminal) takeBack() {
	if t.ours {
		group := int32(unix.Getpgrp())
		signals.Quietly(func() { ioctl(unix.TIOCSPGRP, &group) })
	}
}

// giveUp frees the terminal for a new session, which only the leader of ours can do. The kernel
// answers with SIGHUP and SIGCONT to the foreground, which is us.
func (t terminal) giveUp() bool {
	if session, _ := unix.Getsid(0); !t.ours || session != os.Getpid() {
		return false
	}
	defer signals.Override(signals.Ignore, unix.SIGHUP, unix.SIGCONT)()
	return ioctl(unix.TIOCNOTTY, nil)
}

func ioctl(request uintptr, value *int32) bool {
	_, _, errno := unix.RawSyscall(unix.SYS_IOCTL, uintptr(unix.Stdin), request, uintptr(unsafe.Pointer(value)))
	return errno == 0
}
