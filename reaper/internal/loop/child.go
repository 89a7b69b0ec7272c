package loop

import (
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/signals"
	"initbox/reaper/internal/inbox"
	"initbox/reaper/internal/spawn"
)

// Child is a command that we have started.
type Child struct {
	// Name is what the log calls the child, unless it is empty, and Path is its program.
	Name, Path string
	PID        int
	// LeadsGroup says that we gave the child a process group, and SignalsGroup that signals go to all of it.
	LeadsGroup, SignalsGroup bool

	Ended  bool
	Status int
	// KilledBy is the signal that ended the child, or 0.
	KilledBy syscall.Signal

	request atomic.Pointer[Request]
}

// End records how the child has ended.
func (c *Child) End(how syscall.WaitStatus) {
	c.Ended = true
	c.Status = exit.Of(how)
	c.KilledBy = max(how.Signal(), 0) // Signal is -1 after a normal exit.
	if c.Name != "" && spawn.StartFailure() == nil {
		log.Infof("%s ended with status %d", c.Name, c.Status)
	}
}

// Request returns the request to stop that the child has had, or the zero Request. Any goroutine may call it.
func (c *Child) Request() Request {
	if request := c.request.Load(); request != nil {
		return *request
	}
	return Request{}
}

// send signals the child, or its whole process group.
func (c *Child) send(sig inbox.Signal) {
	if c.Ended || sig.Number == 0 {
		return
	}
	if log.Verbose() {
		log.Infof("sending %s to %s", signals.Name(sig.Number), c.Name)
	}
	if c.SignalsGroup {
		// A child that has left the group that we gave it, as an interactive shell does, needs its own signal.
		childsGroup, _ := unix.Getpgid(c.PID)
		err := sig.Send(-c.PID)
		if err == nil && childsGroup == c.PID {
			return
		}
	}
	if err := sig.Send(c.PID); err != nil && err != unix.ESRCH {
		log.Warnf("cannot send %s to %s: %v; run both as one user, or grant CAP_KILL", signals.Name(sig.Number), c.Name, err)
	}
}
