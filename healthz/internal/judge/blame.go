package judge

import "initbox/healthz/internal/measure"

// LeastEvidence is how much evidence it takes to blame a container that holds the smaller part of a limit.
const LeastEvidence = 16

// isToBlame is the one rule for a limit that containers share. The container is to blame if it holds half of the
// tasks, or if it shows a leak and the others alone would not cross the threshold.
func isToBlame(c *measure.Container, u measure.Usage, crosses func(measure.Usage) bool) bool {
	ours, othersAlone := u.Tasks-u.Others, measure.Usage{Limit: u.Limit, Tasks: u.Others}
	return ours >= u.Others || c.Evidence() >= LeastEvidence && !crosses(othersAlone)
}

// guessOthers returns how many tasks the other containers are taken to hold under a hidden limit, of which only
// the free PIDs are known. need is how many PIDs must be free.
func guessOthers(c *measure.Container, need int) int {
	// usual is what a pod's other containers commonly hold, and jitter by how many tasks a steady container may vary.
	const usual, jitter = 64, 4
	hadRoomAtThisSize := c.Tasks+need <= c.RoomFor+jitter
	// A difference of 1 proves nothing, because a refused fork adds one to the peak that the kernel remembers.
	othersHaveTakenRoom := c.RoomFor > c.Tasks+c.Free+1
	if hadRoomAtThisSize && othersHaveTakenRoom {
		return c.Tasks + 1 // The others hold the larger part, so only evidence of a leak can blame this container.
	}
	return usual
}
