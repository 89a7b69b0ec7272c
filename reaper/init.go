package reaper

import (
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
	"initbox/internal/sys"
)

// Run is the init: it starts cmd, looks after it until it ends, and returns the status to exit with.
func (r *Reaper) Run(cmd Command, options Options) (int, error) {
	s := &supervisor{Reaper: r, stop: options.stop()}
	if err := r.prepareWatchdog(options.Watchdog); err != nil {
		return 0, err
	}
	ages, err := r.newAgeLimiter(options, cmd.Env)
	if err == nil {
		err = r.collectEarly(s.stop)
	}
	if err != nil {
		return 0, err
	}
	tripped := false
	if s.child, err = r.startWorkload(cmd, options); err == nil {
		tripped = s.superviseWorkload(options, ages)
		err = s.child.startFailure()
	}
	r.terminal.takeBack()
	if err != nil && options.StartFailure != nil {
		return 0, exit.With(options.StartFailure(err), err)
	} else if err != nil {
		return 0, err
	}
	s.endLeftovers(options, ages)
	switch {
	case tripped:
		return exit.Watchdog, nil
	case slices.Contains(options.OKExits, s.child.status):
		return 0, nil
	}
	return s.child.status, nil
}

func (r *Reaper) startWorkload(cmd Command, options Options) (*child, error) {
	p, err := r.prepare(cmd)
	if err != nil {
		return nil, err
	}
	if r.warnOfOrphans = options.WarnOfOrphans; options.NoSubreaper {
		r.restoreSubreaper()
	} else {
		adoptOrphans()
	}
	keepParentDeathSignal(options.ParentDeathSignal)
	where := r.ownGroup()
	if p.CleanSignals = options.NewSession || options.SameGroup; p.CleanSignals {
		where = sys.Placement{NewSession: options.NewSession, Terminal: options.NewSession && r.terminal.giveUp()}
	}
	passSockets(&p, &where)
	c, err := r.start(cmd.Args[0], p, where)
	if err != nil {
		return nil, err
	}
	c.group = options.Group
	r.release(r.inheritedDescriptors())
	if options.LeaveDirectory {
		r.leaveDirectory(c)
	}
	return c, nil
}

// leaveDirectory keeps us from pinning a mount. A failed start is explained by the child's path.
func (r *Reaper) leaveDirectory(c *child) {
	if dir, err := os.Getwd(); err == nil && c.path[0] != '/' {
		c.path = dir + "/" + c.path
	}
	_ = os.Chdir("/")
}

// superviseWorkload returns when that has ended, and reports whether the watchdog stopped it.
func (s *supervisor) superviseWorkload(options Options, ages *ageLimiter) (tripped bool) {
	s.reaps = s.child
	if options.StopAlong {
		s.suspendsWith = func(syscall.Signal) syscall.Signal { return unix.SIGSTOP } // The kernel spares PID 1.
	} else if s.terminal.ours {
		// The terminal sends these to all of our group when one member, such as a pager after
		// us in a pipeline, touches it. They are no reason to stop the workload.
		s.drops = func(sig syscall.Signal) bool { return sig == unix.SIGTTIN || sig == unix.SIGTTOU }
	}
	watch := options.Watchdog.start(s.poller.Interrupt)
	defer watch.standDown()
	for !s.child.ended {
		sig := s.turn(ages.nextLook())
		if s.stop.requested != 0 {
			watch.standDown() // A workload that is shutting down fails its checks, and rightly so.
		} else if watch.notice(sig); watch.tripped.Load() {
			tripped = true
			s.send(sys.Signal{Number: s.stop.trip(time.Now(), options.Grace)})
			s.send(sys.Signal{Number: unix.SIGCONT})
		}
		if passed(ages.nextLook()) && !s.child.ended {
			ages.look(s.child.pid, s.stop.requested != 0)
		}
	}
	// A request may have come between the watchdog's verdict and our hearing of it.
	return tripped || watch.tripped.Load()
}

func (s *supervisor) endLeftovers(options Options, ages *ageLimiter) {
	switch options.Leftovers {
	case Drain:
		e := s.newEnding(s.stop.leftoverGrace(time.Now(), options.Grace))
		ages.handOver(e)
		s.drain(e)
	case TerminateGroup:
		if sig := s.stop.rewrite(unix.SIGTERM); sig != 0 && (s.asked.signal != sig || !s.asked.group) {
			_ = unix.Kill(-s.child.pid, sig) // The group is usually empty by now.
		}
	case Abandon:
	}
}
