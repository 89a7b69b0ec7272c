package reaper

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/signals"
)

// Hook is a command that has to succeed before the workload starts.
type Hook struct {
	Command
	// Name is what messages call the hook. If it is empty, they use Args[0].
	Name string
	// Timeout is how long the hook may run, and StopTimeout how long after a request to stop. 0 is for ever.
	Timeout, StopTimeout time.Duration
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
func (r *Reaper) RunHook(hook Hook) error {
	defer log.FlushBriefly() // Drain waits for the rest.
	return r.withCommand(hook.Command, func() error { return r.runHook(hook) })
}

func (r *Reaper) runHook(hook Hook) error {
	hook.Name = cmp.Or(hook.Name, hook.Args[0])
	c, err := r.startHook(hook)
	if err != nil {
		return err
	}
	defer r.terminal.takeBack()
	s := supervisor{Reaper: r, child: c, ownChild: c, stop: r.earlyStop}
	s.stop.timeout = hook.StopTimeout
	for deadline := after(time.Now(), hook.Timeout); !c.ended && !passed(deadline); {
		s.waitAndForward(deadline)
	}
	if !c.ended {
		r.stuckHook = c.pid
	}
	switch request := s.stop.requested; {
	case request != 0:
		return exit.With(exit.BySignal(request), fmt.Errorf("stopped by %s during %s; the workload was not started", signals.Name(request), hook.Name))
	case !c.ended:
		return exit.With(exit.Timeout, hookTimeout{hook.Name, hook.Timeout})
	case c.status == 0:
		return nil
	}
	if err := r.startFailure(c); err != nil {
		return err
	}
	return exit.With(c.status, fmt.Errorf("%s failed with status %d; the workload was not started", hook.Name, c.status))
}

func (r *Reaper) startHook(hook Hook) (*child, error) {
	p, err := r.prepare(hook.Command, r.stopsSetUp, 0)
	if err != nil {
		return nil, err
	}
	r.earlySignals = nil // Signals from before its start were not meant for this hook.
	markAsHook(&p)
	where := r.ownGroup()
	where.HookStreams = true
	adoptOrphans()
	c, err := r.start(hook.Name, p, where)
	if err == nil {
		c.group = true
		r.hooks.addHook(c.pid, hook.Env)
	}
	return c, err
}
