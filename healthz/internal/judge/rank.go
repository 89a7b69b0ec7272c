package judge

import (
	"cmp"
	"slices"

	"initbox/healthz/internal/measure"
)

// Suspects returns the few groups that best explain a shortage, the likeliest first.
func Suspects(c *measure.Container) []measure.Group {
	return highest(c.Groups, func(g measure.Group) int {
		mayBeServices := g.Name == measure.VariousNames && g.Kind != measure.Orphans
		if g.Kind == measure.Threads || mayBeServices {
			return g.Tasks - measure.UsualThreads
		}
		return g.Tasks
	})
}

// Leaks returns the few groups with the most evidence.
func Leaks(c *measure.Container) []measure.Group {
	leaks := highest(c.Groups, func(g measure.Group) int { return g.Leaked })
	return slices.DeleteFunc(leaks, func(g measure.Group) bool { return g.Leaked == 0 })
}

func highest(groups []measure.Group, score func(measure.Group) int) []measure.Group {
	return measure.Few(measure.LargestFirst(slices.Clone(groups), score))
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
	for _, g := range c.Groups {
		if !g.Zombies {
			s.leaked += g.Leaked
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

// Compare is positive if s is worse than other. The first field in which they differ decides.
func (s Severity) Compare(other Severity) int {
	return cmp.Or(s.causesShortage-other.causesShortage, s.leaked-other.leaked, s.refused-other.refused,
		cmp.Compare(s.share, other.share), s.tasks-other.tasks)
}
