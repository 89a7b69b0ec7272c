package reaper

import (
	"os"

	"golang.org/x/sys/unix"

	"initbox/internal/sys"
)

// terminal is our controlling terminal, if standard input is that.
type terminal struct {
	// ours says that we started in its foreground, so that it is ours to hand on. Taking it from
	// the background would rob the user's shell.
	ours bool
}

func findTerminal() terminal {
	var foreground int32
	return terminal{ours: sys.Ioctl(unix.Stdin, unix.TIOCGPGRP, &foreground) && int(foreground) == unix.Getpgrp()}
}

// takeBack puts our process group in the foreground again, for a calling script that reads on.
func (t terminal) takeBack() {
	if t.ours {
		group := int32(unix.Getpgrp())
		sys.Ioctl(unix.Stdin, unix.TIOCSPGRP, &group)
	}
}

// giveUp frees the terminal for a new session, which only the leader of ours can do. The kernel
// answers with SIGHUP and SIGCONT to the foreground, which is us.
func (t terminal) giveUp() (freed bool) {
	if session, _ := unix.Getsid(0); !t.ours || session != os.Getpid() {
		return false
	}
	sys.Ignoring(unix.SIGHUP, func() {
		sys.Ignoring(unix.SIGCONT, func() { freed = sys.Ioctl(unix.Stdin, unix.TIOCNOTTY, nil) })
	})
	return freed
}

// hasTerminal reports whether we have a controlling terminal, on which git or ssh may ask for a
// password whatever the three streams are.
func (r *Reaper) hasTerminal() bool {
	fd, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err == nil {
		sys.Close(fd)
	}
	return err == nil || r.terminal.ours
}
