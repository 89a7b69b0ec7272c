package reaper

import (
	"sync/atomic"

	"initbox/internal/log"
)

// restart is the init's own decision to stop the workload and exit 123. Any goroutine may ask for it.
type restart struct {
	terminationLog string
	// wake tells the loop that asked is set.
	wake func()
	// forStuckJob says that a stuck job is the reason.
	asked, forStuckJob atomic.Bool
}

func (r *restart) ask(reason string) {
	log.Errorf("%s", reason)
	log.WriteTermination(r.terminationLog, reason)
	r.asked.Store(true)
	r.wake()
}

func (r *restart) askForStuckJob(reason string) {
	r.forStuckJob.Store(true)
	r.ask(reason)
}
