package reaper

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
	"initbox/internal/threads"
	"initbox/reaper/internal/inbox"
	"initbox/reaper/internal/spawn"
)

// Run is the init: it starts cmd, and looks after it until it ends. It returns the status that
// "initbox init" would exit with, beside an error too.
func (r *Reaper) Run(cmd Command, options Options) (int, error) {
	var status int
	err := r.withCommand(cmd, func() (err error) {
		status, err = r.run(cmd, options)
		return err
	})
	return finish(status, err)
}

func (r *Reaper) run(cmd Command, options Options) (int, error) {
	if err := options.check(); err != nil {
		return 0, err
	}
	s := &supervisor{Reaper: r, stop: options.stop()}
	if err := r.prepareWatchdog(options.Watchdog, options.stopsStart); err != nil {
		return 0, err
	}
	if err := reserveThreads(threads.Budget(options.Watchdog.Interval > 0, options.Origin != "")); err != nil {
		return 0, err
	}
	ages, err := r.newAgeLimiter(options, cmd.Env)
	if err != nil {
		return 0, err
	}
	tripped := false
	if s.child, err = s.startWorkload(cmd, options); err == nil {
		tripped = s.superviseWorkload(options, ages)
		err = r.startFailure(s.child)
	}
	r.terminal.takeBack()
	if err != nil && options.StartFailure != nil && !errors.Is(err, errNotStarted) {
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

func (s *supervisor) startWorkload(cmd Command, options Options) (*child, error) {
	inherited := s.inheritedDescriptors()
	leavePIDGap()
	p, err := s.prepare(cmd, options.stopsStart, options.ParentDeathSignal)
	if err != nil {
		return nil, err
	}
	s.warnOfOrphans = options.WarnOfOrphans
	if options.NoSubreaper {
		s.restoreSubreaper()
	} else {
		adoptOrphans()
	}
	where := s.ownGroup()
	p.CleanSignals = options.NewSession || options.SameGroup
	if p.CleanSignals {
		where = spawn.Placement{NewSession: options.NewSession, Terminal: options.NewSession && s.terminal.giveUp()}
	}
	passSockets(&p, &where)
	c, err := s.start(cmd.Args[0], p, where)
	if err != nil {
		return nil, err
	}
	c.group = options.Group
	s.release(inherited)
	if options.LeaveDirectory {
		s.leaveDirectory(c)
	}
	return c, nil
}

// leaveDirectory keeps us from pinning a mount. A failed start is explained by the child's path.
func (r *Reaper) leaveDirectory(c *child) {
	if dir, err := unix.Getwd(); err == nil && c.path[0] != '/' {
		c.path = dir + "/" + c.path
	}
	r.worker.Start(func() { _ = os.Chdir("/") })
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
	ages.start(s.child.pid)
	defer ages.stop()
	for !s.child.ended {
		sig := s.turn(never)
		if s.stop.requested != 0 {
			watch.standDown() // A workload that is shutting down fails its checks, and rightly so.
			ages.spareOrphans()
		} else if watch.notice(sig); watch.tripped.Load() {
			tripped = true
			ages.spareOrphans()
			s.send(inbox.Signal{Number: s.stop.trip(time.Now(), options.Grace)})
			s.send(inbox.Signal{Number: unix.SIGCONT})
		}
	}
	// A request may have come between the watchdog's verdict and our hearing of it.
	return tripped || watch.tripped.Load()
}

func (s *supervisor) endLeftovers(options Options, ages *ageLimiter) {
	switch options.Leftovers {
	case Drain:
		e := s.newEnding(s.stop.leftoverGrace(time.Now(), options.Grace))
		e.termToKill = options.Grace / 2
		ages.handOver(e)
		s.drain(e)
	case TerminateGroup:
		if sig, asked := s.stop.rewrite(unix.SIGTERM), s.asked.Load(); sig != 0 && (asked.signal != sig || !asked.group) {
			_ = unix.Kill(-s.child.pid, sig) // The group is usually empty by now.
		}
	case Abandon:
	}
}
