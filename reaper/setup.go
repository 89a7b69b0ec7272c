package reaper

import (
	"errors"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/self"
	"initbox/internal/sys"
	"initbox/reaper/internal/ending"
	"initbox/reaper/internal/loop"
	"initbox/reaper/internal/spawn"
)

// SetUp is the time before a workload starts, as package entrypoint needs it. It ends with Run or Exec, or
// after an error with Drain.
type SetUp struct {
	reaper  *Reaper
	options Options
	// stop says which signals stop the set-up. Each hook gets a copy.
	stop   loop.Stop
	limits []spawn.Limit
	// hook is the last one that was started, or nil.
	hook *loop.Child
	// wasStopped says that a request to stop has come.
	wasStopped bool
}

// SetUp begins the set-up of a workload that will run with these options. The signals that would stop
// that workload stop the set-up too.
func (r *Reaper) SetUp(options Options) *SetUp {
	return &SetUp{reaper: r, options: options, stop: options.earlyStop()}
}

// Limit sets a resource limit for each command from now on, and not for this process. A limit
// above the present hard limit has no effect.
func (s *SetUp) Limit(resource int, limit syscall.Rlimit) {
	s.limits = slices.DeleteFunc(s.limits, func(earlier spawn.Limit) bool { return earlier.Resource == resource })
	s.limits = append(s.limits, spawn.Limit{Resource: resource, Rlimit: unix.Rlimit(limit)})
}

// CheckInterrupted returns an error if a request to stop has arrived while no command was running.
// It drops any other signal from that time, since there was no command to forward it to.
func (s *SetUp) CheckInterrupted() error {
	defer s.reaper.loop.DropKept()
	return s.noteStop(s.reaper.loop.CheckStopped(s.stop.IsRequest))
}

// Await runs work beside the loop, and returns its error. At a request to stop it returns an error
// at once and leaves work running, so the caller should exit. It drops any other signal. Work may
// block, and must not use the Reaper.
func (s *SetUp) Await(work func() error) error {
	defer s.reaper.loop.DropKept()
	return s.noteStop(s.reaper.loop.Await(s.stop.IsRequest, work))
}

// AwaitBeforeRun is Await for a start that has no other set-up. It obeys the rewrites, and keeps the
// other signals for Run to forward.
func (s *SetUp) AwaitBeforeRun(work func() error) error {
	return s.noteStop(s.reaper.loop.Await(s.options.stopsStart, work))
}

func (s *SetUp) noteStop(err error) error {
	s.wasStopped = s.wasStopped || errors.Is(err, loop.ErrNotStarted)
	return err
}

// Run is Reaper.Run, with the limits.
func (s *SetUp) Run(cmd Command) (int, error) {
	status, err := finish(s.reaper.run(cmd.program(s.limits...), s.options))
	return status, s.noteStop(err)
}

// Exec replaces this process with cmd. It returns only with an error, for which ExitStatus gives the status.
func (s *SetUp) Exec(cmd Command) error {
	p := cmd.program(s.limits...)
	if err := s.reaper.loop.Find(&p, s.stop.IsRequest, 0); err != nil {
		return s.noteStop(err)
	}
	log.Infof("becoming %s", cmd.Args[0])
	return s.replaceBy(p)
}

// Renew replaces this process with a fresh copy of its binary, which gets the same arguments, env, and the
// descriptors in keep. If the exec fails, Renew returns nil, and the SetUp still works. It returns an
// error for a request to stop.
func (s *SetUp) Renew(env []string, keep []int) error {
	setFlags := func(flags int) {
		for _, fd := range keep {
			_, _ = sys.Fcntl(fd, unix.F_SETFD, flags) // It fails only for a descriptor that is not open.
		}
	}
	setFlags(0)
	err := s.replaceBy(spawn.Program{Path: self.Executable, Args: os.Args, Env: env})
	setFlags(unix.FD_CLOEXEC)
	if s.wasStopped {
		return err
	}
	log.Infof("cannot start a fresh init: %v", err)
	return nil
}

func (s *SetUp) replaceBy(p spawn.Program) error {
	s.reaper.restoreSubreaper() // The setting outlives the exec, and p may not reap.
	log.Flush()
	if err := s.CheckInterrupted(); err != nil {
		return err
	}
	return s.reaper.loop.Exec(p)
}

// Drain ends all that the hooks have left, as Run ends what a workload has left.
func (s *SetUp) Drain() {
	defer readyToExit()
	if s.hook == nil {
		return
	}
	policy := ending.Policy{Grace: s.options.Grace, WaitsForHandlers: s.wasStopped && s.options.hasNoStopLimit()}
	if !s.hook.Ended {
		policy.GroupAtOnce = s.hook.PID
	}
	tree := ending.NewTree(s.reaper.loop, s.hook, s.reaper.callers)
	tree.LosesOrphans = losesOrphans()
	ending.End(tree, policy)
}
