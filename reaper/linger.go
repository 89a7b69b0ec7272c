package reaper

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
	"initbox/internal/sys"
	"initbox/reaper/internal/proctree"
)

// linger waits while any leftover holds standard output. No leftover is ended meanwhile, since any of
// them may be feeding the holder in a way that cannot be traced. linger returns the processes that
// still hold the output when the time is over, or when a request to stop interrupts the wait.
func (f *front) linger(until time.Time) (holders []procfs.Process, interrupted bool) {
	output := procfs.OwnFile(unix.Stdout)
	if output.Type == unix.S_IFCHR { // Nothing is cut short on a terminal or /dev/null.
		return nil, false
	}
	stream := proctree.Streams{Written: []procfs.File{output}, Session: f.sparing.streams.Session}
	holds := func(p procfs.Process) bool { return f.tree.Holds(p, stream) }
	findHolders := f.holdersAtRest
	if sys.OnGVisor() {
		findHolders = f.holdersWhileRunning
	}
	for began := time.Now(); ; {
		left, spared, complete := f.listTree()
		if len(left) == 0 && complete {
			return nil, interrupted
		}
		over := interrupted || passed(until)
		if over || !slices.ContainsFunc(slices.Concat(left, spared), holds) {
			holders = findHolders(holds)
			if over || len(holders) == 0 {
				return holders, interrupted
			}
		}
		sig := f.wait(f.ownChild, earliest(until, nextLook(began)))
		interrupted = f.stop.isRequest(sig.Number)
	}
}

// A search for holders gives up when it has taken searchTime and made fewestLooks.
const searchTime, fewestLooks = 100 * time.Millisecond, 10

// unseenLeftover stands for a leftover that no two looks in a row have found, and that may hold the output.
var unseenLeftover = []procfs.Process{{Name: "(a process that keeps changing its PID)"}}

// holdersAtRest stops all leftovers, looks for the holders of the output, and continues the leftovers. A
// running shell moves its descriptors and forks faster than /proc can be read, so only a look at stopped
// processes proves that none holds the output.
func (f *front) holdersAtRest(holds func(procfs.Process) bool) []procfs.Process {
	stopped := map[proctree.Identity]procfs.Process{}
	defer func() {
		for _, p := range stopped {
			f.tree.Continue(p)
		}
	}()
	var before, lastNew []procfs.Process
	for deadline, looks := time.Now().Add(searchTime), 1; ; looks++ {
		left, spared, complete := f.listTree()
		// The child of a process that ends during a look may be missed, so two looks in a row must agree.
		atRest := complete && slices.EqualFunc(before, left, isUnchanged)
		before = left
		running := false
		for _, p := range alive(left) {
			if id := proctree.Identify(p); stopped[id].PID == 0 {
				_ = f.tree.Signal(p, unix.SIGSTOP) // A process that cannot be stopped is looked at as it is.
				stopped[id] = p
				lastNew = []procfs.Process{p}
			}
			running = running || p.State == 'R' || p.State == 'S'
		}
		late := passed(deadline) && looks >= fewestLooks
		switch {
		case atRest && (!running || late):
			return keepMatching(slices.Concat(left, spared), holds)
		case late && len(lastNew) > 0: // The newest process may have passed the output to one that we never saw.
			return lastNew
		case late:
			return unseenLeftover
		case atRest, !complete: // The leftovers need a processor to stop, or the keeper needs one to reap.
			time.Sleep(100 * time.Microsecond)
		}
	}
}

// holdersWhileRunning is for gVisor, which sends SIGHUP to a process group with a stopped member whenever
// another member is reaped. That would end the very writers that we look for. So nothing is stopped,
// and each of many looks is a chance to see a leftover hold the output.
func (f *front) holdersWhileRunning(holds func(procfs.Process) bool) []procfs.Process {
	var before []procfs.Process
	wasAtRest := false
	for deadline, looks := time.Now().Add(searchTime), 0; !passed(deadline) || looks < fewestLooks; looks++ {
		left, spared, complete := f.listTree()
		if holders := keepMatching(slices.Concat(left, spared), holds); len(holders) > 0 {
			return holders
		}
		atRest := complete && slices.EqualFunc(before, left, isUnchanged)
		if atRest && len(alive(left)) == 0 {
			return nil
		}
		before = left
		wasAtRest = wasAtRest || atRest
		time.Sleep(100 * time.Microsecond)
	}
	if !wasAtRest {
		return unseenLeftover
	}
	return nil
}

// keepMatching returns the processes that match. It overwrites the list that it is given.
func keepMatching(processes []procfs.Process, match func(procfs.Process) bool) []procfs.Process {
	return slices.DeleteFunc(processes, func(p procfs.Process) bool { return !match(p) })
}

func isUnchanged(a, b procfs.Process) bool {
	return proctree.Identify(a) == proctree.Identify(b) && a.Zombie() == b.Zombie()
}
