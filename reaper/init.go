package reaper

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
	"initbox/internal/proc"
	"initbox/internal/procfs"
	"initbox/internal/sys"
	"initbox/reaper/internal/deadline"
	"initbox/reaper/internal/ending"
	"initbox/reaper/internal/loop"
	"initbox/reaper/internal/spawn"
)

// Run is the init: it starts cmd, and looks after it until it ends. It returns the status that
// "initbox init" would exit with, beside an error too.
func (r *Reaper) Run(cmd Command, options Options) (int, error) {
	return finish(r.run(cmd.program(), options))
}

// run takes the last steps of a start. In the initbox command, the whole order is:
//
//  1. New catches the signals, tries the system calls that an init needs, and makes the threads.
//  2. The flags are parsed, and all bad values are reported together.
//  3. Package entrypoint checks its steps, which is where --dry-run ends, and then takes them. If it
//     withholds a value from the workload, it execs this binary, which begins at 1 and takes no step.
//  4. startWorkload leaves a gap in the PIDs, finds the program, and gives up if a request to stop has come.
//  5. startWorkload forks, and closes the descriptors that the workload has inherited.
//  6. superviseWorkload starts the watchdog, --listen and the limits, and unmaps the pages of the binary.
func (r *Reaper) run(p spawn.Program, o Options) (int, error) {
	if err := o.Watchdog.prepare(r.loop, o.stopsStart, p.Env); err != nil {
		return 0, err
	}
	if err := loop.ReserveThreads(o.Threads()); err != nil {
		return 0, err
	}
	workload := &loop.Child{SignalsGroup: o.Group}
	tree := ending.NewTree(r.loop, workload, r.callers)
	limiter, err := ending.NewLimiter(tree, o.limits(), p.Env, &r.ended)
	if err != nil {
		return 0, err
	}
	s := &loop.Supervisor{Loop: r.loop, Child: workload, Stop: o.stop(), DropPagesAt: time.Now()}
	tripped := false
	err = r.startWorkload(workload, p, o)
	if err == nil {
		tripped = superviseWorkload(s, o, tree, limiter, r.Known())
		err = r.loop.StartFailure(workload)
	}
	r.loop.Terminal.TakeBack()
	if err != nil {
		return 0, o.failedStart(err)
	}
	endLeftovers(s, tree, o, tripped)
	if tripped {
		return exit.Watchdog, nil
	}
	return o.reported(workload.Status), nil
}

func (r *Reaper) startWorkload(c *loop.Child, p spawn.Program, o Options) error {
	l := r.loop
	inherited := l.InheritedDescriptors()
	leavePIDGap()
	if err := l.Find(&p, o.stopsStart, o.Mode.ParentDeathSignal); err != nil {
		return err
	}
	if o.Mode.adoptsOrphans() {
		adoptOrphans()
	} else {
		r.restoreSubreaper()
	}
	where := l.OwnGroup()
	if o.Mode.isDumbInit() {
		p.CleanSignals = true
		where = spawn.Placement{NewSession: o.Mode.Like == DumbInit}
		where.Terminal = where.NewSession && l.Terminal.GiveUp()
	}
	loop.PassSockets(&p, &where)
	known := &proc.Known{Program: o.Program, Keep: o.Keep}
	if hasChildren := l.Reap(); hasChildren && (o.Watchdog.Interval > 0 || o.limits().AreOn()) {
		known.Earlier, _ = proc.Descendants(l.FS, proc.Search{Root: os.Getpid()}) // The hooks' mark is still a sign.
	}
	c.Name = p.Args[0]
	if err := l.Start(c, p, where); err != nil {
		return err
	}
	known.Workload = c.PID
	r.known.Store(known)
	l.Release(inherited)
	if o.Mode.isDumbInit() {
		leaveDirectory(l, c)
	}
	return nil
}

// leaveDirectory changes to /, so that this process pins no mount. First it makes the child's path
// absolute, since explaining a failed start needs that path.
func leaveDirectory(l *loop.Loop, c *loop.Child) {
	if dir, err := unix.Getwd(); err == nil && c.Path[0] != '/' {
		c.Path = dir + "/" + c.Path
	}
	l.FS.Worker.Start(func() { _ = os.Chdir("/") })
}

// failedStart gives err the status that the init of the mode has for it.
func (o Options) failedStart(err error) error {
	if errors.Is(err, loop.ErrNotStarted) {
		return err
	}
	status := o.Mode.statusOfFailedStart(err)
	if o.Mode.Like == Tini { // tini's child reports the failure, as if it were the workload's status.
		status = o.reported(status)
	}
	return exit.With(status, err)
}

func (o Options) reported(status int) int {
	if slices.Contains(o.OKExits, status) {
		return 0
	}
	return status
}

// superviseWorkload returns when the workload has ended, and reports whether we stopped it for a restart.
func superviseWorkload(s *loop.Supervisor, o Options, tree *ending.Tree, limiter *ending.Limiter, known proc.Known) (tripped bool) {
	s.Loop.WarnOfOrphans = o.Mode.WarnOfOrphans
	if o.Mode.isDumbInit() {
		// As PID 1 this has no effect, since the kernel does not let PID 1 stop itself.
		s.SuspendsWith = func(syscall.Signal) syscall.Signal { return unix.SIGSTOP }
	} else if s.Loop.Terminal.Ours {
		// The terminal sends SIGTTIN or SIGTTOU to our whole group when one member, such as a pager
		// after us in a pipeline, uses the terminal. That is no reason to stop the workload.
		s.Drops = func(sig syscall.Signal) bool { return sig == unix.SIGTTIN || sig == unix.SIGTTOU }
	}
	restart := &restart{terminationLog: o.Watchdog.TerminationLog, wake: s.Loop.Interrupt}
	limiter.Start(known, restart.askForStuckJob)
	defer limiter.Stop()
	watch := o.Watchdog.start(restart)
	defer watch.stop()
	for !s.Child.Ended {
		sig := s.WaitAndForward(deadline.Never)
		watch.noteSignal(sig)
		if s.Stop.Requested == 0 && restart.asked.Load() {
			watch.stop()
			restart.begin(s, tree, limiter, o)
		}
		if s.Stop.Requested != 0 {
			watch.stop() // A workload that is shutting down fails its checks, and rightly so.
			limiter.NoteStop()
		}
	}
	return restart.asked.Load()
}

func endLeftovers(s *loop.Supervisor, tree *ending.Tree, o Options, tripped bool) {
	switch {
	case o.Mode.Like == Initbox || !o.GraceIsDefault:
		tree.LosesOrphans = losesOrphans()
		policy := ending.Policy{
			Grace: s.Stop.LeftoverGrace(time.Now(), o.Grace), TermToKill: o.Grace / 2,
			// Whoever has asked for the stop has a time limit too. After our own request, nobody has.
			WaitsForHandlers: s.Stop.Requested != 0 && !tripped && o.hasNoStopLimit(),
		}
		if o.RestartIfStuck != nil && o.Program != "" { // A server that has outlived its shell may have a stuck job.
			ending.End(tree, policy.Only(func(p procfs.Process) bool { return p.HasName(o.Program) }))
		}
		ending.End(tree, policy)
	case o.Mode.Like == DumbInit:
		sig, sent := s.Stop.Rewrite(unix.SIGTERM), s.Child.Request()
		groupHasHadIt := sent.Signal == sig && sent.ToGroup
		if sig != 0 && !groupHasHadIt {
			_ = unix.Kill(-s.Child.PID, sig) // The group is usually empty by now.
		}
	}
}

func losesOrphans() bool { return os.Getpid() != 1 && !sys.IsSubreaper() }
