package proc

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
	"initbox/internal/sys"
)

// A job that hangs is not quite still. These rates, for each second, are above what such a job does.
const (
	// trickle is in bytes. The runtime of a hung Go program reads a few bytes of its cgroup's files each minute.
	// A git that waits for a server to prepare a pack reads a keep-alive of 5 bytes every 5 s.
	trickle = 0.5
	// keepAlives is in bytes written by a job that has a socket. ssh sends 52 for each ServerAliveInterval.
	keepAlives = 100
	// newPages is pages of memory, about 2 kB. No other counter shows a download that is taken with recv and kept
	// in memory, as git's HTTP helper does with a list of refs. A hung helm took 34 pages for its first collection.
	newPages = 0.5
	// polling is a share of one processor. git's HTTP helper wakes 20 times a second, and takes about 0.06%.
	polling = 0.005
)

// counters are the sums of what some processes have done since their start.
type counters struct {
	read, written, pages int
	cpu                  time.Duration
	// faults rise when a process has waited for the disk, or has reaped a child.
	faults int
}

func readCounters(fs *procfs.FS, processes []*procfs.Process) (sum counters, err error) {
	for _, p := range processes {
		read, written, err := fs.Transferred(p.PID)
		if err != nil {
			return sum, fmt.Errorf("cannot read /proc/%d/io of %v: %w", p.PID, p, err)
		}
		sum.read += read
		sum.written += written
		sum.pages += p.MemoryFaults
		sum.cpu += time.Duration(p.CPU) * sys.Tick
		sum.faults += p.DiskFaults + p.ChildFaults
	}
	return sum, nil
}

// showProgress reports whether the counters have risen by more than a job that hangs would add in this time.
func (c counters) showProgress(before counters, in time.Duration, hasSocket bool) bool {
	idleWrites := trickle
	if hasSocket {
		idleWrites = keepAlives
	}
	return float64(c.read-before.read) > trickle*in.Seconds() ||
		float64(c.written-before.written) > idleWrites*in.Seconds() ||
		float64(c.pages-before.pages) > newPages*in.Seconds() ||
		(c.cpu-before.cpu).Seconds() > polling*in.Seconds() ||
		c.faults != before.faults
}

func isSocket(f procfs.OpenFile) bool { return f.Type == unix.S_IFSOCK }
