package measure

import (
	"cmp"
	"time"
)

// history is what earlier checks have found. A probe has none.
type history struct {
	// usualSize is the smallest number of tasks, young ones included, that the container has kept within
	// for a whole window. The first window covers the container's start, and usualSize is 0 until it ends.
	usualSize int
	window    window
	// sizeWithRoom is how many tasks, young ones aside, the container had when it last had enough free PIDs.
	sizeWithRoom int
	// roomFor is the most tasks that a check has found room for.
	roomFor int
	// refused counts the refused forks up to the last check, less our own trials, which trialsRefused counts.
	refused, trialsRefused int
}

// window is a run of checks that have all found the container below its usual size.
type window struct {
	began        time.Time
	checks, peak int
}

// apply adds to a measurement what only earlier checks can tell.
func (h *history) apply(c *Container) {
	if h.usualSize > 0 {
		c.Grown = max(0, c.Tasks-max(h.usualSize, h.sizeWithRoom))
	}
	// Only jobs beyond the usual size are evidence. The others have replaced earlier jobs, as in a server's pool.
	c.Stayed = min(c.Stayed, max(0, c.Tasks-cmp.Or(h.usualSize, h.window.peak)))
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
	h.learnUsualSize(c.Tasks+c.YoungTasks, o.MinAge)
	if !short {
		h.sizeWithRoom = c.Tasks
	}
	if !short && c.Untried == nil {
		h.roomFor = max(h.roomFor, c.Tasks+free)
	}
	h.refused = c.Refused.Total
}

// learnUsualSize lowers usualSize once the container has stayed below it for three checks and for minAge.
// So a burst at the start is forgotten, while the brief dip of a pool that replaces its workers is ignored.
func (h *history) learnUsualSize(size int, minAge time.Duration) {
	const leastChecks = 3
	w := &h.window
	if h.usualSize > 0 && size >= h.usualSize {
		*w = window{}
		return
	}
	if w.checks == 0 {
		w.began = time.Now()
	}
	w.checks++
	w.peak = max(w.peak, size)
	if w.checks >= leastChecks && time.Since(w.began) >= minAge {
		h.usualSize = w.peak
		*w = window{}
	}
}
