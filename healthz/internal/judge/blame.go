package judge

import (
	"cmp"
	"slices"

	"initbox/healthz/internal/measure"
)

// Pile is how much evidence it takes to blame a container that holds the smaller part of a limit.
const Pile = 16

func holdsHalf(u measure.Usage) bool { return u.Tasks-u.Others >= u.Others }

// leaksTheRest reports whether the container shows a leak, beside others that would not cross the threshold alone.
func leaksTheRest(c *measure.Container, u measure.Usage, crossed func(measure.Usage) bool) bool {
	u.Tasks = u.Others
	return c.Evidence() >= Pile && !crossed(u)
}

// seemsToHoldHalf is for a hidden limit, of which only the room that it leaves is known.
func seemsToHoldHalf(c *measure.Container, need int) bool {
	// large is how many tasks it takes to be the likely cause, and jitter by how many a steady container may vary.
	const large, jitter = 64, 4
	// Since there was the most room, the container has gained at most so many tasks, and others
	// have taken at least so many. A refused fork adds one to the room that the kernel remembers.
	gained, takenByOthers := c.Tasks+need-c.RoomFor, c.RoomFor-c.Tasks-c.Free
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

// highest keeps the order of equals.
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

// Trouble ranks a container among the others of its node.
type Trouble struct {
	// causesShortage is 1 for a container that is to blame for a limit that is near.
	causesShortage int
	// leaked counts the tasks of all evidence, threads too.
	leaked, refused int
	// share is the highest percentage of a limit that the container itself holds.
	share float64
	tasks int
}

// TroubleOf sums up a container and its findings.
func TroubleOf(c *measure.Container, findings []Finding) Trouble {
	t := Trouble{leaked: c.Zombies, refused: c.Refused.Total, tasks: c.Tasks}
	for _, h := range c.Holders {
		if h.Kind != measure.Zombies {
			t.leaked += h.Leaked.Tasks
		}
	}
	if slices.ContainsFunc(findings, Finding.FailsForPIDs) {
		t.causesShortage = 1
	}
	for _, u := range c.Limits {
		u.Tasks -= u.Others
		t.share = max(t.share, u.Percent())
	}
	return t
}

// Exceeds reports whether t is worse than other.
func (t Trouble) Exceeds(other Trouble) bool {
	return cmp.Or(t.causesShortage-other.causesShortage, t.leaked-other.leaked, t.refused-other.refused,
		cmp.Compare(t.share, other.share), t.tasks-other.tasks) > 0
}
