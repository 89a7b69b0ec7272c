package reaper

import (
	"sync/atomic"

	"initbox/internal/log"
	"initbox/internal/proc"
	"initbox/internal/procfs"
	"initbox/reaper/internal/ending"
	"initbox/reaper/internal/loop"
)

// restart is the init's own decision to stop the workload and exit 123. Any goroutine may ask for it.
type restart struct {
	terminationLog string
	// wake tells the loop that asked is set.
	wake  func()
	asked atomic.Bool
	// waiter is the process that waits for a stuck job, if that is the reason.
	waiter atomic.Pointer[procfs.Process]
}

func (r *restart) ask(reason string) {
	log.Errorf("%s", reason)
	log.WriteTermination(r.terminationLog, reason)
	r.asked.Store(true)
	r.wake()
}

func (r *restart) askForStuckJob(needed ending.Restart) {
	r.waiter.Store(&needed.Workload)
	r.ask(needed.Reason)
}

// begin asks the workload to stop. The end of a stuck job would release what waits behind it, so nothing but
// the waiter gets a signal until the waiter is dead: neither its group, nor a shell or an init above it.
func (r *restart) begin(s *loop.Supervisor, tree *ending.Tree, limiter *ending.Limiter, o Options) {
	if waiter := r.waiter.Load(); waiter != nil {
		s.Child.SignalsGroup = false
		if waiter.PID != s.Child.PID {
			limiter.Stop()
			isWaiter := func(p procfs.Process) bool { return proc.Identify(p) == proc.Identify(*waiter) }
			ending.End(tree, ending.Policy{Grace: max(o.StopTimeout, o.Grace)}.Only(isWaiter))
		}
	}
	s.Trip(o.Grace)
}
