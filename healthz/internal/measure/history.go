package measure

import (
	"cmp"
	"time"
)

// history is what earlier checks have found. A probe has none.
type history struct {
	// usualTasks is the lowest number of tasks, young ones included, that the container has stayed within for
	// a whole lull. The first lull is the container's start, and usualTasks is 0 until it ends.
	usualTasks int
	lull       lull
	// tasksAtLastPass is how many tasks, young ones aside, the container had when it last had enough free PIDs.
	tasksAtLastPass int
	// roomFor is the most tasks that a check has found room for.
	roomFor int
	// refused counts the refused forks up to the last check, less our own trials, which trialsRefused counts.
	refused, trialsRefused int
}

// lull is a run of checks that have all found fewer tasks than usual.
type lull struct {
	began        time.Time
	checks, peak int
}

// apply adds to a measurement what only earlier checks can tell.
func (h *history) apply(c *Container) {
	if h.usualTasks > 0 {
		c.Grown = max(0, c.Tasks-max(h.usualTasks, h.tasksAtLastPass))
	}
	// Only jobs beyond the usual tasks are evidence. The others have replaced earlier jobs, as in a server's pool.
	c.Stayed = min(c.Stayed, max(0, c.Tasks-cmp.Or(h.usualTasks, h.lull.peak)))
	c.RoomFor = max(c.RoomFor, h.roomFor)
	c.Refused.Total = max(h.refused, c.Refused.Total-h.trialsRefused)
	c.Refused.New = c.Refused.Total - h.refused
}

// Remember keeps the outcome of a check for later ones. short says that the check found too few PIDs.
// Otherwise free is how many PIDs it found to be free, at the least.
func (o *Own) Remember(c *Container, short bool, free int) {
	if c.Err != nil {
		return
	}
	h := &o.history
	h.learnUsualTasks(c.AllTasks(), o.MinAge)
	if !short {
		h.tasksAtLastPass = c.Tasks
	}
	if !short && c.Untried == nil {
		h.roomFor = max(h.roomFor, c.Tasks+free)
	}
	h.refused = c.Refused.Total
}

// learnUsualTasks lowers usualTasks once the container has stayed below it for three checks and for minAge.
// So a burst at the start is forgotten, while the brief dip of a pool that replaces its workers is ignored.
func (h *history) learnUsualTasks(tasks int, minAge time.Duration) {
	const leastChecks = 3
	if h.usualTasks > 0 && tasks >= h.usualTasks {
		h.lull = lull{}
		return
	}
	h.lull = lull{began: cmp.Or(h.lull.began, time.Now()), checks: h.lull.checks + 1, peak: max(h.lull.peak, tasks)}
	if h.lull.checks >= leastChecks && time.Since(h.lull.began) >= minAge {
		h.usualTasks, h.lull = h.lull.peak, lull{}
	}
}
