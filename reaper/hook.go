package reaper

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
	"initbox/internal/signals"
)

// Hook is a command that has to succeed before the workload starts.
type Hook struct {
	Command
	// Name is what messages call it.
	Name string
	// Timeout is how long it may run, and StopTimeout how long after a request to stop. 0 is for ever.
	Timeout, StopTimeout time.Duration
}

// RunHook runs hook with no input, and with its output on standard error. Its orphans are reaped,
// and its daemons live on. After an error the hook itself may still be running: call Drain.
func (r *Reaper) RunHook(hook Hook) error {
	if err := r.CheckInterrupted(); err != nil {
		return err
	}
	defer r.terminal.takeBack() // A start that fails may have taken it too.
	if err := r.startHook(hook); err != nil {
		return err
	}

	var stop syscall.Signal
	for deadline := after(hook.Timeout); !r.child.ended && !passed(deadline); {
		sig := r.wait(deadline, nil)
		if sig != 0 {
			r.child.send(sig, true)
		}
		if asksToStop(sig) && stop == 0 {
			stop, deadline = sig, earliest(deadline, after(hook.StopTimeout))
		}
	}
	switch {
	case stop != 0:
		return exit.With(exit.BySignal(stop), fmt.Errorf("stopped by %s during %s; the workload was not started", signals.Name(stop), hook.Name))
	case !r.child.ended:
		return exit.With(exit.Timeout, fmt.Errorf("%s did not finish in %v; make it faster, or raise --hook-timeout", hook.Name, hook.Timeout))
	case r.child.status != 0:
		return exit.With(r.child.status, fmt.Errorf("%s failed with status %d; the workload was not started", hook.Name, r.child.status))
	}
	return nil
}

func (r *Reaper) startHook(hook Hook) error {
	adoptOrphans(true)
	input, err := noInput()
	if err != nil {
		return fmt.Errorf("cannot run %s: %w", hook.Name, err)
	}
	defer unix.Close(input)
	where := r.ownGroup()
	where.streams = []uintptr{uintptr(input), uintptr(unix.Stderr), uintptr(unix.Stderr)}
	return r.start(hook.Name, hook.Command, where)
}

// noInput opens /dev/null, or in a root without it a pipe that nobody writes to.
func noInput() (int, error) {
	if null, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
		return null, nil
	}
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return 0, err
	}
	return ends[0], unix.Close(ends[1])
}
