package healthz

import (
	"bytes"
	"slices"

	"golang.org/x/sys/unix"

	"initbox/internal/cgroup"
	"initbox/internal/procfs"
)

// usage is the state of one limit.
type usage struct {
	tasks, limit int
	// source is what a person would change, and key is that in JSON.
	source, key string
}

func (u usage) percent() float64 { return 100 * float64(u.tasks) / float64(max(u.limit, 1)) }

// measure returns the tasks of this container, and the state of each limit that is known to apply.
// No probe's threads are in either.
func (c *census) measure() (tasks int, limits []usage) {
	tasks = -1
	probes := c.probeTasks()
	for _, level := range c.cgroup.Levels() {
		state := usage{max(0, level.Tasks-probes), level.Limit, "a parent cgroup's pids.max", "parent-cgroup"}
		if level.Own {
			tasks, state.source, state.key = state.tasks, "pids.max", "cgroup"
		}
		if level.Limit != cgroup.Unlimited {
			limits = append(limits, state)
		}
	}
	if tasks < 0 {
		tasks = len(c.zombies)
		for _, p := range c.ourProcesses() {
			tasks += p.Threads
		}
	}
	if c.PIDLimit > 0 {
		limits = append(limits, usage{tasks, c.PIDLimit, "--pid-limit", "declared"})
	}
	if c.userLimit != Off {
		limits = append(limits, usage{c.userTasks(), c.userLimit, "RLIMIT_NPROC", "rlimit"})
	}
	return tasks, limits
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

// userTasks counts our user's visible tasks. The kernel adds those in other PID namespaces.
func (c *census) userTasks() (tasks int) {
	user := unix.Getuid()
	for _, p := range slices.Concat(c.live, c.zombies) {
		if owner, err := c.fs.Owner(p.PID); err == nil && owner == user {
			tasks += max(1, p.Threads)
		}
	}
	return tasks
}
