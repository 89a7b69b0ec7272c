package measure

import (
	"cmp"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
	"initbox/internal/threads"
)

// settleTime is how long a parent has to reap a zombie before that counts as lingering.
const settleTime = 100 * time.Millisecond

// census is one pass over /proc.
type census struct {
	fs *procfs.FS
	// alone says that this process exists only to measure. It is left out, and may use two processors.
	alone bool

	pids []int
	// ownPID is 0 if we have none in the namespace of this /proc.
	ownPID int
	// live and zombies are those of every container in view, in the order of their PIDs.
	live, zombies []procfs.Process
	// denied counts the processes that we may not read.
	denied       int
	began, ended time.Time
	// seen is when each of zombies was, counted from began.
	seen []time.Duration
	// nativePIDs says that /proc numbers processes as our system calls do.
	nativePIDs bool
}

// take replaces the last census by a new one.
func (c *census) take(ownPID int) (err error) {
	*c = census{fs: c.fs, alone: c.alone, ownPID: ownPID, began: time.Now(), live: c.live[:0], zombies: c.zombies[:0], seen: c.seen[:0]}
	c.pids, err = c.fs.PIDs(nil)
	if err != nil {
		return err
	}
	slices.Sort(c.pids)
	c.nativePIDs = c.ownPID == os.Getpid() && c.fs.Root == ""
	if c.alone {
		c.pids = slices.DeleteFunc(c.pids, func(pid int) bool { return pid == c.ownPID })
	}
	c.reserve(len(c.pids))
	if c.canReadInParallel() {
		err = c.readInParallel()
	} else {
		err = c.read(c.pids)
	}
	c.ended = time.Now()
	return err
}

func (c *census) read(pids []int) error {
	for _, pid := range pids {
		switch p, err := c.fs.Process(pid); {
		case OutOfDescriptors(err):
			return err
		case err == unix.EPERM, err == unix.EACCES:
			c.denied++
		case err != nil: // It has gone.
		case p.Zombie():
			c.zombies, c.seen = append(c.zombies, p), append(c.seen, time.Since(c.began))
		default:
			c.live = append(c.live, p)
		}
	}
	return nil
}

// OutOfDescriptors reports whether an error is the fault of the limit on open files.
func OutOfDescriptors(err error) bool { return err == unix.EMFILE || err == unix.ENFILE }

// canReadInParallel wants the threads to exist already, as there may be no PID for another: one for
// each of two processors, one for timers, and the runtime's monitor.
func (c *census) canReadInParallel() bool {
	const worthwhile, threadsNeeded = 2000, 4
	return c.alone && len(c.pids) >= worthwhile && runtime.NumCPU() >= 2 && threads.Count() >= threadsNeeded
}

// readInParallel gives half to a second processor, since nearly all of the time is the kernel's.
func (c *census) readInParallel() error {
	if runtime.GOMAXPROCS(0) == 1 {
		runtime.GOMAXPROCS(2)
		defer runtime.GOMAXPROCS(1)
	}
	half := len(c.pids) / 2
	second := census{fs: &procfs.FS{Root: c.fs.Root, KeepThread: true}, began: c.began}
	second.reserve(len(c.pids) - half)
	var reading sync.WaitGroup
	var secondErr error
	reading.Go(func() { secondErr = second.read(c.pids[half:]) })
	err := c.read(c.pids[:half])
	reading.Wait()
	c.live, c.zombies, c.seen = append(c.live, second.live...), append(c.zombies, second.zombies...), append(c.seen, second.seen...)
	c.denied += second.denied
	return cmp.Or(err, secondErr)
}

// reserve saves the garbage of growing step by step, which would be several times the result. It gives
// up the room of a burst that has passed.
func (c *census) reserve(processes int) {
	const slack = 100
	if cap(c.live) > 2*processes+slack {
		c.live, c.zombies, c.seen = nil, nil, nil
	}
	c.live, c.zombies, c.seen = slices.Grow(c.live, processes), slices.Grow(c.zombies, processes), slices.Grow(c.seen, processes)
}

// find returns the live process with a PID.
func (c *census) find(pid int) (procfs.Process, bool) {
	if i, found := slices.BinarySearchFunc(c.live, pid, hasPID); found {
		return c.live[i], true
	}
	return procfs.Process{PID: pid, Name: "(not visible)"}, false
}

func hasPID(p procfs.Process, pid int) int { return p.PID - pid }

// lingering drops the zombies that are reaped within settleTime, unless no more than tolerated are left.
func (c *census) lingering(zombies []procfs.Process, tolerated int) []procfs.Process {
	if len(zombies) <= tolerated {
		return zombies
	}
	var crossed time.Duration
	for _, zombie := range zombies[:tolerated+1] {
		i, _ := slices.BinarySearchFunc(c.zombies, zombie.PID, hasPID)
		crossed = max(crossed, c.seen[i])
	}
	// If none has gone by the first of these, enough have lingered and we need not wait for the rest.
	for _, seen := range []time.Time{c.began.Add(crossed), c.ended} {
		before := len(zombies)
		time.Sleep(time.Until(seen.Add(settleTime)))
		zombies = slices.DeleteFunc(zombies, c.gone)
		if len(zombies) == before || len(zombies) <= tolerated {
			break
		}
	}
	return zombies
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
