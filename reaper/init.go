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
	s.child, err = s.startWorkload(cmd, options)
	if err == nil {
		tripped = s.superviseWorkload(options, ages)
		err = r.startFailure(s.child)
	}
	r.terminal.takeBack()
	if err != nil && options.StartFailure != nil && !errors.Is(err, errNotStarted) {
		return 0, exit.With(options.StartFailure(err), err)
	}
	if err != nil {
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
		where = spawn.Placement{NewSession: options.NewSession}
		if options.NewSession {
			where.Terminal = s.terminal.giveUp()
		}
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

// leaveDirectory changes to /, so that this process pins no mount. First it makes the child's path
// absolute, since explaining a failed start needs that path.
func (r *Reaper) leaveDirectory(c *child) {
	if dir, err := unix.Getwd(); err == nil && c.path[0] != '/' {
		c.path = dir + "/" + c.path
	}
	r.worker.Start(func() { _ = os.Chdir("/") })
}

// superviseWorkload returns when the workload has ended, and reports whether the watchdog stopped it.
func (s *supervisor) superviseWorkload(options Options, ages *ageLimiter) (tripped bool) {
	s.ownChild = s.child
	if options.StopAlong {
		// As PID 1 this has no effect, since the kernel does not let PID 1 stop itself.
		s.suspendsWith = func(syscall.Signal) syscall.Signal { return unix.SIGSTOP }
	} else if s.terminal.ours {
		// The terminal sends SIGTTIN or SIGTTOU to our whole group when one member, such as a pager
		// after us in a pipeline, uses the terminal. That is no reason to stop the workload.
		s.drops = func(sig syscall.Signal) bool { return sig == unix.SIGTTIN || sig == unix.SIGTTOU }
	}
	watch := options.Watchdog.start(s.poller.Interrupt)
	defer watch.stop()
	ages.start(s.child.pid)
	defer ages.stop()
	for !s.child.ended {
		sig := s.waitAndForward(never)
		if s.stop.requested != 0 {
			watch.stop() // A workload that is shutting down fails its checks, and rightly so.
			ages.spareOrphans()
			continue
		}
		watch.noteSignal(sig)
		if watch.tripped.Load() {
			tripped = true
			ages.spareOrphans()
			s.send(inbox.Signal{Number: s.stop.trip(time.Now(), options.Grace)})
			s.send(inbox.Signal{Number: unix.SIGCONT})
		}
	}
	// If a request to stop came just after the watchdog had tripped, the loop above has missed the trip.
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
		sig := s.stop.rewrite(unix.SIGTERM)
		sent := s.sentRequest.Load()
		groupHasHadIt := sent.signal == sig && sent.group
		if sig != 0 && !groupHasHadIt {
			_ = unix.Kill(-s.child.pid, sig) // The group is usually empty by now.
		}
	case Abandon:
	}
}
