package reaper

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/proc"
	"initbox/internal/signals"
	"initbox/reaper/internal/deadline"
	"initbox/reaper/internal/loop"
	"initbox/reaper/internal/spawn"
)

// Hook is a command that has to succeed before the workload starts.
type Hook struct {
	Command
	// Name is what messages call the hook.
	Name string
	// Timeout is how long the hook may run. 0 is for ever.
	Timeout time.Duration
}

// hookTimeout is the error of a hook that has passed its time limit.
type hookTimeout struct {
	name  string
	limit time.Duration
}

func (t hookTimeout) Error() string { return fmt.Sprintf("%s did not finish in %v", t.name, t.limit) }
func (t hookTimeout) Unwrap() error { return os.ErrDeadlineExceeded }

// RunHook runs hook with no input, and with its output on standard error. Its orphans are reaped,
// and its daemons live on. After an error the hook itself may still be running: call Drain.
// The error of a hook that passes its Timeout wraps os.ErrDeadlineExceeded.
func (s *SetUp) RunHook(hook Hook) error {
	defer log.FlushBriefly() // Drain waits for the rest.
	l := s.reaper.loop
	if err := s.startHook(hook); err != nil {
		return s.noteStop(err)
	}
	defer l.Terminal.TakeBack()
	c := s.hook
	supervisor := loop.Supervisor{Loop: l, Child: c, Stop: s.stop, DropPagesAt: loop.UnlessBrief()}
	for timeout := deadline.After(time.Now(), hook.Timeout); !c.Ended && !deadline.Passed(timeout); {
		supervisor.WaitAndForward(timeout)
	}
	switch request := supervisor.Stop.Requested; {
	case request != 0:
		s.wasStopped = true
		return exit.With(exit.BySignal(request), fmt.Errorf("stopped by %s during %s; the workload was not started", signals.Name(request), hook.Name))
	case !c.Ended:
		return exit.With(exit.Timeout, hookTimeout{hook.Name, hook.Timeout})
	case c.Status == 0:
		return nil
	}
	if err := l.StartFailure(c); err != nil {
		return err
	}
	return exit.With(c.Status, fmt.Errorf("%s failed with status %d; the workload was not started", hook.Name, c.Status))
}

func (s *SetUp) startHook(hook Hook) error {
	l := s.reaper.loop
	// The mark comes first, so that a limit on locks that the user has set wins.
	mark := spawn.Limit{Resource: unix.RLIMIT_LOCKS, Rlimit: unix.Rlimit{Cur: proc.HookMark(os.Getpid()), Max: unix.RLIM_INFINITY}}
	p := hook.program(append([]spawn.Limit{mark}, s.limits...)...)
	if err := l.Find(&p, s.stop.IsRequest, 0); err != nil {
		return err
	}
	l.DropKept() // Signals from before its start were not meant for this hook.
	where := l.OwnGroup()
	where.HookStreams = true
	adoptOrphans()
	c := &loop.Child{Name: hook.Name, SignalsGroup: true}
	if err := l.Start(c, p, where); err != nil {
		return err
	}
	s.hook = c
	return nil
}
