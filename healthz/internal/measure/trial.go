package measure

import "slices"

// tryForRoom tests whether need PIDs are free by creating tasks, and records a hidden limit in c if they
// are not. The PIDs of probes and of young tasks count as free, so the trial is smaller by their number.
func (o *Own) tryForRoom(c *Container, need int) {
	probes := o.probeTasks()
	want := need - probes - c.YoungTasks
	knownToBeShort := slices.ContainsFunc(c.Limits, func(u Usage) bool { return u.Free() < need })
	if want <= 0 || knownToBeShort {
		return // A trial could only do harm.
	}
	refusedBefore, _ := o.cgroup.Refused()
	created, err := o.TryTasks(want)
	if err != nil || created == want {
		c.Untried = err
		return
	}
	if refused, _ := o.cgroup.Refused(); refused > refusedBefore {
		o.history.trialsRefused++ // A trial ends at its first refusal.
	}
	if o.MinAge > 0 { // Work may have begun meanwhile.
		c.YoungTasks = max(c.YoungTasks, tasksIn(o.levels())-c.Tasks)
	}
	c.Hidden = true
	c.Free = created + probes + c.YoungTasks
}
