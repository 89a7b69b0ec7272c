package reaper

import (
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/signals"
)

// child is the command that was started last.
type child struct {
	name string
	pid  int
	// pidfd is -1, which poll ignores, once it has ended or if the kernel has none to give.
	pidfd  int
	ended  bool
	status int
	// killedBy is the signal that ended it, or 0.
	killedBy syscall.Signal
}

func newChild(name string, pid int) child {
	log.Infof("started %s as PID %d", name, pid)
	pidfd, _, _ := unix.RawSyscall(unix.SYS_PIDFD_OPEN, uintptr(pid), 0, 0)
	return child{name: name, pid: pid, pidfd: int(pidfd)}
}

func (c *child) end(how syscall.WaitStatus) {
	_, _, _ = unix.RawSyscall(unix.SYS_CLOSE, uintptr(c.pidfd), 0, 0)
	c.pidfd, c.ended, c.status, c.killedBy = -1, true, exit.Of(how), max(how.Signal(), 0)
	log.Infof("%s ended with status %d", c.name, c.status)
}

// send signals the child, or its whole process group. Its PID is ours until we have reaped it.
func (c *child) send(sig syscall.Signal, group bool) {
	if c.ended {
		return
	}
	if log.Verbose() {
		log.Infof("sending %s to %s", signals.Name(sig), c.name)
	}
	// An interactive shell, for one, may have left the group that we gave it.
	if own, _ := unix.Getpgid(c.pid); group && unix.Kill(-c.pid, sig) == nil && own == c.pid {
		return
	}
	if err := unix.Kill(c.pid, sig); err != nil {
		log.Warnf("cannot send %s to %s: %v; run both as one user, or grant CAP_KILL", signals.Name(sig), c.name, err)
	}
}
