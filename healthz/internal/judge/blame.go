package judge

import (
	"cmp"
	"slices"

	"initbox/healthz/internal/measure"
)

// LeastEvidence is how much evidence it takes to blame a container that holds the smaller part of a limit.
const LeastEvidence = 16

// holdsHalf reports whether the container has at least half of the tasks that count against a limit.
func holdsHalf(u measure.Usage) bool { return u.Tasks-u.Others >= u.Others }

// leaksTheRest reports whether the container shows a leak, and the other containers would not cross the
// threshold without it.
func leaksTheRest(c *measure.Container, u measure.Usage, crossed func(measure.Usage) bool) bool {
	u.Tasks = u.Others
	return c.Evidence() >= LeastEvidence && !crossed(u)
}

// seemsToHoldHalf guesses holdsHalf for a hidden limit, of which only the free PIDs are known. A large container
// is taken for the cause, unless it once had enough room at its present size and others have taken the room since.
func seemsToHoldHalf(c *measure.Container, need int) bool {
	// large is how many tasks it takes to be the likely cause, and jitter by how many a steady container may vary.
	const large, jitter = 64, 4
	// gained is the most tasks that the container can have gained since it had the most room.
	gained := c.Tasks + need - c.RoomFor
	// takenByOthers is the least that other containers have taken since then. A value of 1 proves nothing,
	// because a refused fork adds one to the peak that the kernel remembers.
	takenByOthers := c.RoomFor - c.Tasks - c.Free
	hadRoomAtThisSize := gained <= jitter && takenByOthers > max(gained, 1)
	return c.Tasks >= large && !hadRoomAtThisSize
}

// Suspects returns the few holders that best explain a shortage, the likeliest first.
func Suspects(c *measure.Container) []measure.Holder {
	weight := func(h measure.Holder) int {
		mayBeServices := h.Name == measure.VariousNames && h.Kind != measure.Orphans
		if h.Kind == measure.Threads || mayBeServices {
			return h.Tasks - measure.UsualThreads
		}
		return h.Tasks
	}
	return highest(c.Holders, weight)
}

// Leaks returns the few holders with the most evidence.
func Leaks(c *measure.Container) []measure.Holder {
	leaks := highest(c.Holders, func(h measure.Holder) int { return h.Leaked.Tasks })
	return slices.DeleteFunc(leaks, func(h measure.Holder) bool { return h.Leaked.Tasks == 0 })
}

// highest returns the few holders with the highest scores, the highest first. Equals keep their order.
func highest(holders []measure.Holder, score func(measure.Holder) int) (best []measure.Holder) {
	for _, h := range holders {
		at := len(best)
		for at > 0 && score(best[at-1]) < score(h) {
			at--
		}
		best = slices.Insert(best, at, h)
		best = best[:min(len(best), measure.MostNamed)]
	}
	return best
}

// Severity ranks a container among the others of its node.
type Severity struct {
	// causesShortage is 1 for a container that is to blame for a limit that is near.
	causesShortage int
	// leaked counts the tasks of all evidence, threads too.
	leaked, refused int
	// share is the highest percentage of a limit that the container itself holds.
	share float64
	tasks int
}

// SeverityOf sums up a container and its findings.
func SeverityOf(c *measure.Container, findings []Finding) Severity {
	s := Severity{leaked: c.Zombies, refused: c.Refused.Total, tasks: c.Tasks}
	for _, h := range c.Holders {
		if h.Kind != measure.Zombies {
			s.leaked += h.Leaked.Tasks
		}
	}
	if slices.ContainsFunc(findings, Finding.FailsForPIDs) {
		s.causesShortage = 1
	}
	for _, u := range c.Limits {
		u.Tasks -= u.Others
		s.share = max(s.share, u.Percent())
	}
	return s
}

// Exceeds reports whether s is worse than other. The first field in which they differ decides.
func (s Severity) Exceeds(other Severity) bool {
	return cmp.Or(s.causesShortage-other.causesShortage, s.leaked-other.leaked, s.refused-other.refused,
		cmp.Compare(s.share, other.share), s.tasks-other.tasks) > 0
}
