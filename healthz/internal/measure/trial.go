package measure

import "slices"

// tryForRoom creates the tasks that must be free and are not known to be.
func (o *Own) tryForRoom(c *Container, need int) {
	probes := o.probeTasks()
	want := need - probes - c.YoungTasks
	if want <= 0 || slices.ContainsFunc(c.Limits, func(u Usage) bool { return u.Free() < need }) {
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
	c.Hidden, c.Free = true, created+probes+c.YoungTasks
}
