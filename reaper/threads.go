package reaper

import (
	"fmt"

	"initbox/internal/exit"
	"initbox/internal/procfs"
	"initbox/internal/program"
	"initbox/internal/threads"
)

// The thread budget. The runtime aborts when it wants a thread and no PID is free, so all are made
// beforehand. With one processor it needs one to run goroutines or to wait for them all, and one
// for each goroutine that is inside an ordinary system call. Its own helpers add one or two.
const (
	// loopWorkers also serves timers and --listen. These make only raw calls.
	loopWorkers = 1
	// logWorkers is for a write that the kernel cannot promise to be quick.
	logWorkers = 1
	// spareWorkers covers a thread that has handed the processor on, and is not yet asleep.
	spareWorkers = 1
	baseWorkers  = loopWorkers + logWorkers + spareWorkers
	// watchdogWorkers is for its reads of /proc, which a stuck process can block.
	watchdogWorkers = 1
)

func (r *Reaper) reserveThreads(workers int) error {
	if threads.ReserveWorkers(workers) != nil {
		return exit.With(exit.CannotRun, fmt.Errorf("cannot start: %s", program.NoPIDFree))
	}
	r.serializeSignals()
	return nil
}

func (r *Reaper) serializeSignals() {
	ids, _ := r.tree.FS().Threads(procfs.Self, nil) // Without /proc, signals may change their order.
	r.inbox.Serialize(ids)
}
