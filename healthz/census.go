package healthz

import (
	"time"

	"initbox/internal/procfs"
	"initbox/internal/self"
)

// census is one pass over /proc.
type census struct {
	*checker
	// live are the processes of all containers that we can see, but for probes.
	live []procfs.Process
	// zombies are this container's.
	zombies []procfs.Process
	// otherProbes counts the threads of probes that run beside this check.
	otherProbes int
	// crossed is when the zombies passed their threshold.
	began, crossed, ended time.Time
	inContainer           map[int]bool
}

func (c *checker) takeCensus() (*census, error) {
	result := &census{checker: c, began: time.Now(), inContainer: map[int]bool{}}
	own, err := c.fs.OwnPID()
	if err != nil {
		return nil, err
	}
	pids, err := c.fs.PIDs()
	if err != nil {
		return nil, err
	}
	for _, pid := range pids {
		// An error means that the process has gone, or that hidepid keeps it from us.
		if p, err := c.fs.Process(pid); err == nil && (pid != own || !c.isProbe) {
			result.add(p)
		}
	}
	result.ended = time.Now()
	return result, nil
}

func (c *census) add(p procfs.Process) {
	switch {
	case p.Zombie():
		// On cgroup v1 a zombie has left its cgroup, so it counts where its parent is.
		if c.isOurs(p.Parent) {
			if c.zombies = append(c.zombies, p); len(c.zombies) == c.MaxZombies+1 {
				c.crossed = time.Now()
			}
		}
	case p.Name != probeName:
		c.live = append(c.live, p)
	case c.isOurs(p.PID):
		c.otherProbes += p.Threads
	}
}

// isOurs tells this container's processes from others in a shared PID namespace.
func (c *census) isOurs(pid int) bool {
	ours, known := c.inContainer[pid]
	if !known {
		// PID 0 is the parent, outside our namespace, of what "kubectl exec" starts.
		ours = pid == 0 || c.cgroup.Holds(pid)
		c.inContainer[pid] = ours
	}
	return ours
}

// ourProcesses returns the live processes of this container. That costs a read for each.
func (c *census) ourProcesses() []procfs.Process {
	var ours []procfs.Process
	for _, p := range c.live {
		if c.isOurs(p.PID) {
			ours = append(ours, p)
		}
	}
	return ours
}

// probeTasks counts the tasks that exist only because someone is measuring.
func (c *census) probeTasks() int {
	if c.isProbe {
		return c.otherProbes + self.Threads()
	}
	return c.otherProbes
}
