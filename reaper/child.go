package reaper

import (
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/internal/signals"
	"initbox/reaper/internal/inbox"
	"initbox/reaper/internal/spawn"
)

// child is a command that we started.
type child struct {
	// name is what the log calls it.
	name, path string
	pid        int
	// group sends signals to its whole process group.
	group  bool
	ended  bool
	status int
	// killedBy is the signal that ended it, or 0.
	killedBy syscall.Signal
}

func (c *child) end(how syscall.WaitStatus) {
	c.ended, c.status, c.killedBy = true, exit.Of(how), max(how.Signal(), 0)
	if c.name != spawn.KeeperName && spawn.StartFailure() == nil {
		log.Infof("%s ended with status %d", c.name, c.status)
	}
}

// send signals the child, or its whole process group.
func (c *child) send(sig inbox.Signal) {
	if c.ended || sig.Number == 0 {
		return
	}
	if log.Verbose() {
		log.Infof("sending %s to %s", signals.Name(sig.Number), c.name)
	}
	if c.group {
		// An interactive shell, for one, may have left the group that we gave it.
		if own, _ := unix.Getpgid(c.pid); sig.Send(-c.pid) == nil && own == c.pid {
			return
		}
	}
	if err := sig.Send(c.pid); err != nil && err != unix.ESRCH {
		log.Warnf("cannot send %s to %s: %v; run both as one user, or grant CAP_KILL", signals.Name(sig.Number), c.name, err)
	}
}

// asked records the first request to stop that went to a child, so that nobody gets it twice.
type asked struct {
	signal syscall.Signal
	pid    int
	group  bool
	// at is in the ticks of Process.Started.
	at int
}

// signalTo returns the request that p has had, or 0.
func (a asked) signalTo(p procfs.Process) syscall.Signal {
	if p.Started <= a.at && (p.PID == a.pid || a.group && p.Group == a.pid) {
		return a.signal
	}
	return 0
}
