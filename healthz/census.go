package healthz

import (
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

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
	// nativePIDs says that /proc numbers processes as our system calls do.
	nativePIDs bool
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
	if c.isProbe {
		pids = slices.DeleteFunc(pids, func(pid int) bool { return pid == own })
	}
	result.nativePIDs = own == os.Getpid() && c.fs.Root == ""
	pids, rest := c.shareOut(pids)
	read(c.fs, pids, result.add)
	for _, p := range rest() {
		result.add(p)
	}
	result.ended = time.Now()
	return result, nil
}

func read(fs *procfs.FS, pids []int, add func(procfs.Process)) {
	for _, pid := range pids {
		// An error means that the process has gone, or that hidepid keeps it from us.
		if p, err := fs.Process(pid); err == nil {
			add(p)
		}
	}
}

// shareOut has a second processor read half of a long list, since nearly all of a check's time is
// the kernel's. It returns our part, and a function that waits for the other.
func (c *checker) shareOut(pids []int) (ours []int, rest func() []procfs.Process) {
	// The threads must exist already, as there may be no PID for another: one for each processor,
	// one for timers, and the runtime's monitor.
	const worthwhile, threadsNeeded = 2000, 4
	if !c.isProbe || len(pids) < worthwhile || runtime.NumCPU() < 2 || self.Threads() < threadsNeeded {
		return pids, func() []procfs.Process { return nil }
	}
	before := runtime.GOMAXPROCS(2)
	ours, theirs := pids[:len(pids)/2], pids[len(pids)/2:]
	found := make([]procfs.Process, 0, len(theirs))
	var reading sync.WaitGroup
	reading.Go(func() {
		read(&procfs.FS{Root: c.fs.Root, KeepThread: true}, theirs, func(p procfs.Process) { found = append(found, p) })
	})
	return ours, func() []procfs.Process {
		reading.Wait()
		runtime.GOMAXPROCS(before)
		return found
	}
}

// gone reports whether a zombie has been reaped since it was seen.
func (c *census) gone(p procfs.Process) bool {
	if c.nativePIDs { // Far cheaper than a look into /proc.
		_, err := unix.Getsid(p.PID)
		return err == unix.ESRCH
	}
	_, err := c.fs.Process(p.PID)
	return err != nil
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
