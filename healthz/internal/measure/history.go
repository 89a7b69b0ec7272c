package measure

import "time"

// startingChecks is for how many checks a container is still starting, however short --min-age is.
const startingChecks = 3

// history is what earlier checks have found. A probe has none.
type history struct {
	checks int
	began  time.Time
	// startSize is the most tasks that counted during the start, and roomySize how many counted
	// when the container last had enough free PIDs.
	startSize, roomySize int
	hasStarted           bool
	// roomFor is the most tasks that a check has found room for.
	roomFor int
	// refused counts the refused forks up to the last check, and trialsRefused those that were our own trials.
	refused, trialsRefused int
}

// apply adds to a measurement what only earlier checks can tell.
func (h *history) apply(c *Container) {
	if h.hasStarted {
		c.Grown = max(0, c.Tasks-max(h.startSize, h.roomySize))
	}
	// Jobs that have only taken the place of those from the start are a server's pool.
	c.Stayed = min(c.Stayed, max(0, c.Tasks-h.startSize))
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
	h.checks++
	if h.checks == 1 {
		h.began = time.Now()
	}
	if !h.hasStarted {
		h.startSize = max(h.startSize, c.Tasks)
		// What begins in the first MinAge comes with the start, and takes another MinAge to count.
		h.hasStarted = h.checks >= startingChecks && time.Since(h.began)/2 >= o.MinAge
	}
	if !short {
		h.roomySize = c.Tasks
	}
	if !short && c.Untried == nil {
		h.roomFor = max(h.roomFor, c.Tasks+free)
	}
	h.refused = c.Refused.Total
}
