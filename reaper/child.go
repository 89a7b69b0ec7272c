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
	// name is what the log calls the child, and path is its program.
	name, path string
	pid        int
	// group says that signals go to the child's whole process group.
	group  bool
	ended  bool
	status int
	// killedBy is the signal that ended the child, or 0.
	killedBy syscall.Signal
}

func (c *child) end(how syscall.WaitStatus) {
	c.ended = true
	c.status = exit.Of(how)
	c.killedBy = max(how.Signal(), 0) // Signal is -1 after a normal exit.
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
		// A child that has left the group that we gave it, as an interactive shell does, needs its own signal.
		childsGroup, _ := unix.Getpgid(c.pid)
		err := sig.Send(-c.pid)
		if err == nil && childsGroup == c.pid {
			return
		}
	}
	if err := sig.Send(c.pid); err != nil && err != unix.ESRCH {
		log.Warnf("cannot send %s to %s: %v; run both as one user, or grant CAP_KILL", signals.Name(sig.Number), c.name, err)
	}
}

// stopRequest records the first request to stop that went to a child, so that nobody gets it twice.
type stopRequest struct {
	signal syscall.Signal
	pid    int
	group  bool
	// at is when the signal was sent, in the ticks of Process.Started.
	at int
}

// signalTo returns the request's signal if it has reached p, and otherwise 0.
func (req stopRequest) signalTo(p procfs.Process) syscall.Signal {
	existed := p.Started <= req.at
	addressed := p.PID == req.pid || req.group && p.Group == req.pid
	if existed && addressed {
		return req.signal
	}
	return 0
}
