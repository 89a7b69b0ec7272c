package loop

import (
	"os"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
	"initbox/internal/sys"
	"initbox/internal/threads"
)

// Terminal is our controlling terminal, if it is on standard input.
type Terminal struct {
	// Ours says that we started in the terminal's foreground, so we may hand the foreground on. From the
	// background we would take it away from the user's shell.
	Ours bool
}

func findTerminal() Terminal {
	var foreground int32
	if !isDevice(unix.Stdin) || !sys.Ioctl(unix.Stdin, unix.TIOCGPGRP, &foreground) {
		return Terminal{}
	}
	return Terminal{Ours: int(foreground) == unix.Getpgrp()}
}

// isDevice must be asked before an ioctl, which can block on a file of FUSE or NFS.
func isDevice(fd int) bool { return procfs.OwnFile(fd).Type == unix.S_IFCHR }

// IsTerminal reports whether fd is open on a terminal.
func IsTerminal(fd int) bool {
	var unsent int32
	return isDevice(fd) && sys.Ioctl(fd, unix.TIOCOUTQ, &unsent)
}

// TakeBack puts our process group in the foreground again, for a calling script that reads on.
func (t Terminal) TakeBack() {
	if t.Ours {
		group := int32(unix.Getpgrp())
		sys.Ioctl(unix.Stdin, unix.TIOCSPGRP, &group)
	}
}

// GiveUp frees the terminal for a new session, which only our session's leader can do. The kernel
// then sends SIGHUP and SIGCONT to the foreground, which is us, so both are discarded.
func (t Terminal) GiveUp() (freed bool) {
	if session, _ := unix.Getsid(0); !t.Ours || session != os.Getpid() {
		return false
	}
	freed = sys.Ioctl(unix.Stdin, unix.TIOCNOTTY, nil)
	sys.Discard(unix.SIGHUP, unix.SIGCONT)
	return freed
}

// HasTerminal reports whether we have a controlling terminal, on which git or ssh may ask for a
// password whatever the three streams are.
func (l *Loop) HasTerminal() bool {
	_, err := threads.Do(l.FS.Worker, func() (int, error) {
		fd, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err == nil {
			unix.Close(fd)
		}
		return fd, err
	})
	return err == nil || l.Terminal.Ours
}
