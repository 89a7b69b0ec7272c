package healthz

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"initbox/internal/cgroup"
	"initbox/internal/log"
	"initbox/internal/procfs"
)

// usage is the state of one limit.
type usage struct {
	tasks, limit int
	// source is what a person would change, and key is that in JSON.
	source, key string
}

func (u usage) percent() float64 { return 100 * float64(u.tasks) / float64(max(u.limit, 1)) }

// shownPercent is rounded up, so that what is over a threshold never reads as equal to it.
func (u usage) shownPercent() float64 {
	return math.Ceil(1000*float64(u.tasks)/float64(max(u.limit, 1))) / 10
}

// measure sets tasks and limits. No probe's threads are in either.
func (c *checker) measure() {
	c.tasks, c.limits = -1, c.limits[:0]
	probes := c.probeTasks()
	for level := range c.cgroup.Levels {
		state := usage{max(0, level.Tasks-probes), level.Limit, "a parent cgroup's pids.max", "parent-cgroup"}
		if level.Own {
			c.tasks, state.source, state.key = state.tasks, "pids.max", "cgroup"
		}
		if level.Limit != cgroup.Unlimited {
			c.limits = append(c.limits, state)
		}
	}
	if c.tasks < 0 {
		c.tasks = len(c.zombies)
		for p := range c.ourProcesses {
			c.tasks += p.Threads
		}
	}
	if c.PIDLimit > 0 {
		c.limits = append(c.limits, usage{c.tasks, c.PIDLimit, "--pid-limit", "declared"})
	}
	if c.userLimit != Off {
		c.limits = append(c.limits, usage{c.userTasks(c.live) + c.userTasks(c.zombies), c.userLimit, "RLIMIT_NPROC", "rlimit"})
	}
}

func (c *checker) logMeasures() {
	log.Infof("read %d processes; this container has %d tasks, %d of them zombies", len(c.pids), c.tasks, len(c.zombies))
	for _, known := range c.limits {
		log.Infof("%d tasks count against %s of %d", known.tasks, known.source, known.limit)
	}
}

// fullest returns the limit that is closest to being reached, if any is known.
func (c *checker) fullest() (usage, bool) {
	if len(c.limits) == 0 {
		return usage{}, false
	}
	return slices.MaxFunc(c.limits, func(a, b usage) int { return cmp.Compare(a.percent(), b.percent()) }), true
}

// findUserLimit returns RLIMIT_NPROC, or Off. The host's root is exempt, as is a holder of either
// of two capabilities in the host's user namespace.
func findUserLimit(fs *procfs.FS) int {
	var rlimit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NPROC, &rlimit) != nil || rlimit.Cur > 1<<31 {
		return Off
	}
	uidMap, err := fs.ReadFile("/proc/self/uid_map")
	first := bytes.Fields(uidMap)
	rootIsHosts := err != nil || len(first) >= 2 && string(first[0]) == "0" && string(first[1]) == "0"
	var capabilities [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &capabilities[0]) // On failure we hold none.
	privileged := unix.Getuid() == 0 || capabilities[0].Effective&(1<<unix.CAP_SYS_RESOURCE|1<<unix.CAP_SYS_ADMIN) != 0
	if rootIsHosts && privileged {
		return Off
	}
	return int(rlimit.Cur)
}

// userTasks counts the tasks that are our user's. The kernel adds those in other PID namespaces.
func (c *checker) userTasks(processes []procfs.Process) (tasks int) {
	user := unix.Getuid()
	for _, p := range processes {
		if owner, err := c.fs.Owner(p.PID); err == nil && owner == user {
			tasks += max(1, p.Threads)
		}
	}
	return tasks
}
