package healthz

import (
	"errors"
	"fmt"
	"slices"
)

// errTrialCanCrash is why Auto makes no trial on gVisor. There each task takes PIDs of the host, and
// with the ptrace platform the whole sandbox ends when the host refuses one.
var errTrialCanCrash = errors.New("a trial can crash a gVisor sandbox")

// tryForRoom creates the tasks that must be free and are not known to be.
func (c *checker) tryForRoom() {
	m := &c.found
	need, probes := c.need(m.limits), c.probeTasks()
	want := need - probes - m.youngTasks
	if want <= 0 || slices.ContainsFunc(m.limits, func(u usage) bool { return u.free() < need }) {
		return // A trial could only do harm.
	}
	if c.onGVisor && c.MinFreePIDs == Auto {
		m.untried = errTrialCanCrash
		return
	}
	created, err := c.tryTasks(want)
	if err != nil {
		m.untried = fmt.Errorf("the trial was refused (%w)", err)
		return
	}
	if created < want {
		if c.MinAge > 0 { // Work may have begun meanwhile.
			m.youngTasks = max(m.youngTasks, c.allTasks()-m.tasks)
		}
		m.hidden, m.free = true, created+probes+m.youngTasks
	}
}

// describeUntried says what a check without a trial cannot see.
func describeUntried(why error, limitIsDeclared bool) string {
	wayOut := "declare the limit with --pid-limit, and set --min-free-pids off"
	if limitIsDeclared {
		wayOut = "set --min-free-pids off to rely on --pid-limit alone"
	}
	return fmt.Sprintf("cannot see whether a hidden limit leaves PIDs free: %v; %s", why, wayOut)
}
