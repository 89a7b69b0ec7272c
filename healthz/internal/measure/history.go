package measure

import (
	"cmp"
	"time"
)

// history is what earlier checks have found. A probe has none.
type history struct {
	// usualSize is the smallest size that the container has kept within for a whole stretch, young
	// tasks included. The first stretch is its start, and until that ends this is 0.
	usualSize int
	stretch   stretch
	// roomySize is how many tasks counted when the container last had enough free PIDs.
	roomySize int
	// roomFor is the most tasks that a check has found room for.
	roomFor int
	// refused counts the refused forks up to the last check, and trialsRefused those that were our own trials.
	refused, trialsRefused int
}

// stretch is the checks in a row that have found the container below its usual size.
type stretch struct {
	began        time.Time
	checks, peak int
}

// apply adds to a measurement what only earlier checks can tell.
func (h *history) apply(c *Container) {
	if h.usualSize > 0 {
		c.Grown = max(0, c.Tasks-max(h.usualSize, h.roomySize))
	}
	// Jobs that have only taken the place of earlier ones are a server's pool.
	c.Stayed = min(c.Stayed, max(0, c.Tasks-cmp.Or(h.usualSize, h.stretch.peak)))
	c.RoomFor = max(c.RoomFor, h.roomFor)
	c.Refused.Total = max(h.refused, c.Refused.Total-h.trialsRefused)
	c.Refused.New = c.Refused.Total - h.refused
}

// Remember keeps the outcome of a check for later ones. If PIDs were not short, at least free were free.
func (o *Own) Remember(c *Container, short bool, free int) {
	if c.Err != nil {
		return
	}
	h := &o.history
	h.learnUsualSize(c.Tasks+c.YoungTasks, o.MinAge)
	if !short {
		h.roomySize = c.Tasks
	}
	if !short && c.Untried == nil {
		h.roomFor = max(h.roomFor, c.Tasks+free)
	}
	h.refused = c.Refused.Total
}

// learnUsualSize forgets a burst once that is over. The gap in a pool that is being replaced is too short for that.
func (h *history) learnUsualSize(size int, minAge time.Duration) {
	const leastChecks = 3
	s := &h.stretch
	if h.usualSize > 0 && size >= h.usualSize {
		*s = stretch{}
		return
	}
	if s.checks == 0 {
		s.began = time.Now()
	}
	s.checks, s.peak = s.checks+1, max(s.peak, size)
	if s.checks >= leastChecks && time.Since(s.began) >= minAge {
		h.usualSize, *s = s.peak, stretch{}
	}
}
