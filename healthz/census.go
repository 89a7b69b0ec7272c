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
	pids []int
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

func (c *checker) takeCensus() error {
	clear(c.inContainer)
	c.census = census{pids: c.pids[:0], live: c.live[:0], zombies: c.zombies[:0], inContainer: c.inContainer, began: time.Now()}
	own, err := c.fs.OwnPID()
	if err == nil {
		c.pids, err = c.fs.PIDs(c.pids)
	}
	if err != nil {
		return err
	}
	if c.isProbe {
		c.pids = slices.DeleteFunc(c.pids, func(pid int) bool { return pid == own })
	}
	c.nativePIDs = own == os.Getpid() && c.fs.Root == ""
	if c.canReadInParallel() {
		c.readInParallel()
	} else {
		read(c.fs, c.pids, c.add)
	}
	c.ended = time.Now()
	return nil
}

func read(fs *procfs.FS, pids []int, add func(procfs.Process)) {
	for _, pid := range pids {
		// An error means that the process has gone, or that hidepid keeps it from us.
		if p, err := fs.Process(pid); err == nil {
			add(p)
		}
	}
}

// canReadInParallel wants the threads to exist already, as there may be no PID for another: one for
// each of two processors, one for timers, and the runtime's monitor.
func (c *checker) canReadInParallel() bool {
	const worthwhile, threadsNeeded = 2000, 4
	return c.isProbe && len(c.pids) >= worthwhile && runtime.NumCPU() >= 2 && self.Threads() >= threadsNeeded
}

// readInParallel gives half to a second processor, since nearly all of the time is the kernel's.
func (c *checker) readInParallel() {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	ours, theirs := c.pids[:len(c.pids)/2], c.pids[len(c.pids)/2:]
	found := make([]procfs.Process, 0, len(theirs))
	var reading sync.WaitGroup
	reading.Go(func() {
		read(&procfs.FS{Root: c.fs.Root, KeepThread: true}, theirs, func(p procfs.Process) { found = append(found, p) })
	})
	read(c.fs, ours, c.add)
	reading.Wait()
	for _, p := range found {
		c.add(p)
	}
}

// gone reports whether a zombie has been reaped since it was seen.
func (c *checker) gone(p procfs.Process) bool {
	if c.nativePIDs { // Far cheaper than a look into /proc.
		_, err := unix.Getsid(p.PID)
		return err == unix.ESRCH
	}
	_, err := c.fs.Process(p.PID)
	return err != nil
}

func (c *checker) add(p procfs.Process) {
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
func (c *checker) isOurs(pid int) bool {
	ours, known := c.inContainer[pid]
	if !known {
		// PID 0 is the parent, outside our namespace, of what "kubectl exec" starts.
		ours = pid == 0 || c.cgroup.Holds(pid)
		c.inContainer[pid] = ours
	}
	return ours
}

// ourProcesses yields the live processes of this container. That costs a read for each.
func (c *checker) ourProcesses(yield func(procfs.Process) bool) {
	for _, p := range c.live {
		if c.isOurs(p.PID) && !yield(p) {
			return
		}
	}
}

// probeTasks counts the tasks that exist only because someone is measuring.
func (c *checker) probeTasks() int {
	if c.isProbe {
		return c.otherProbes + self.Threads()
	}
	return c.otherProbes
}
