package measure

import (
	"cmp"
	"math"
	"slices"

	"initbox/healthz/internal/cgroup"
)

// Source is a kind of limit. Its value is its name in JSON and in metrics.
type Source string

// These are the limits that can be known. The Source of a hidden limit is empty.
const (
	OwnCgroup    Source = "cgroup"
	ParentCgroup Source = "parent-cgroup"
	Declared     Source = "declared"
	UserLimit    Source = "rlimit"
	NodeLimit    Source = "node"
)

// Usage is the state of one limit.
type Usage struct {
	Source Source
	Limit  int
	// Tasks count against the limit. Young are left out of Tasks for their age. Others is the part of Tasks
	// that other containers hold.
	Tasks, Young, Others int
}

// Free is how many more tasks the limit allows.
func (u Usage) Free() int { return max(0, u.Limit-u.Tasks) }

// Percent is how much of the limit is in use.
func (u Usage) Percent() float64 { return 100 * float64(u.Tasks) / float64(max(u.Limit, 1)) }

// ShownPercent is rounded up, so that what is over a threshold never reads as equal to it.
func (u Usage) ShownPercent() float64 {
	return math.Ceil(1000*float64(u.Tasks)/float64(max(u.Limit, 1))) / 10
}

// Fullest returns the limit that is closest to being reached, if any is known.
func (c *Container) Fullest() (Usage, bool) {
	if len(c.Limits) == 0 {
		return Usage{}, false
	}
	return slices.MaxFunc(c.Limits, func(a, b Usage) int { return cmp.Compare(a.Percent(), b.Percent()) }), true
}

// Tightest returns the limit that leaves the fewest PIDs, among the limits from the given sources.
func (c *Container) Tightest(sources ...Source) (found Usage, known bool) {
	for _, u := range c.Limits {
		if slices.Contains(sources, u.Source) && (!known || u.Free() < found.Free()) {
			found, known = u, true
		}
	}
	return found, known
}

// AddLimit records a limit. tasks is all that counts against it, of any age and in any container.
func (c *Container) AddLimit(source Source, limit, tasks int) {
	young := min(c.YoungTasks, tasks)
	old := tasks - young
	c.Limits = append(c.Limits, Usage{Source: source, Limit: limit, Tasks: old, Young: young, Others: max(0, old-c.Tasks)})
}

// addLevels records the limits of a cgroup and its ancestors.
func (c *Container) addLevels(levels []cgroup.Level) {
	for _, level := range levels {
		source := ParentCgroup
		if level.Own {
			source = OwnCgroup
		}
		if level.Limit != cgroup.Unlimited {
			c.AddLimit(source, level.Limit, max(level.Tasks, c.AllTasks()))
		}
	}
}
