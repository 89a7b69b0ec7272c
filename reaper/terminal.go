package reaper

import (
	"os"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
	"initbox/internal/sys"
	"initbox/internal/threads"
)

// terminal is our controlling terminal, if it is on standard input.
type terminal struct {
	// ours says that we started in the terminal's foreground, so we may hand the foreground on. From the
	// background we would take it away from the user's shell.
	ours bool
}

func findTerminal() terminal {
	var foreground int32
	if !isDevice(unix.Stdin) || !sys.Ioctl(unix.Stdin, unix.TIOCGPGRP, &foreground) {
		return terminal{}
	}
	return terminal{ours: int(foreground) == unix.Getpgrp()}
}

// isDevice must be asked before an ioctl, which can block on a file of FUSE or NFS.
func isDevice(fd int) bool { return procfs.OwnFile(fd).Type == unix.S_IFCHR }

func isTerminal(fd int) bool {
	var unsent int32
	return isDevice(fd) && sys.Ioctl(fd, unix.TIOCOUTQ, &unsent)
}

// takeBack puts our process group in the foreground again, for a calling script that reads on.
func (t terminal) takeBack() {
	if t.ours {
		group := int32(unix.Getpgrp())
		sys.Ioctl(unix.Stdin, unix.TIOCSPGRP, &group)
	}
}

// giveUp frees the terminal for a new session, which only our session's leader can do. The kernel
// then sends SIGHUP and SIGCONT to the foreground, which is us, so both are discarded.
func (t terminal) giveUp() (freed bool) {
	if session, _ := unix.Getsid(0); !t.ours || session != os.Getpid() {
		return false
	}
	freed = sys.Ioctl(unix.Stdin, unix.TIOCNOTTY, nil)
	sys.Discard(unix.SIGHUP, unix.SIGCONT)
	return freed
}

// hasTerminal reports whether we have a controlling terminal, on which git or ssh may ask for a
// password whatever the three streams are.
func (r *Reaper) hasTerminal() bool {
	_, err := threads.Do(r.worker, func() (int, error) {
		fd, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err == nil {
			unix.Close(fd)
		}
		return fd, err
	})
	return err == nil || r.terminal.ours
}
