package reaper

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
	"initbox/internal/sys"
	"initbox/reaper/internal/proctree"
)

// linger waits while any leftover holds standard output, since any other may be feeding that one,
// in a way that nobody can follow. It returns those that still hold it when the time is over, or
// when a request to stop has interrupted it.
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
		left, spared, whole := f.survey()
		if len(left) == 0 && whole {
			return nil, interrupted
		}
		over := interrupted || passed(until)
		if over || !slices.ContainsFunc(slices.Concat(left, spared), holds) {
			holders = findHolders(holds)
			if over || len(holders) == 0 {
				return holders, interrupted
			}
		}
		interrupted = f.stop.isRequest(f.wait(f.reaps, earliest(until, nextLook(began))).Number)
	}
}

// A search for holders gives up when it has taken searchTime and made fewestLooks.
const searchTime, fewestLooks = 100 * time.Millisecond, 10

// elusive stands for a leftover that no two looks in a row have found, and that may hold the output.
var elusive = []procfs.Process{{Name: "(a process that keeps changing its PID)"}}

// holdersAtRest looks while all leftovers are stopped. A running shell moves its descriptors about,
// and forks, faster than that can be read, so nothing else proves that none holds the output.
func (f *front) holdersAtRest(holds func(procfs.Process) bool) []procfs.Process {
	stopped := map[proctree.Identity]procfs.Process{}
	defer func() {
		for _, p := range stopped {
			f.tree.Continue(p)
		}
	}()
	var before, lastNew []procfs.Process
	for deadline, looks := time.Now().Add(searchTime), 1; ; looks++ {
		left, spared, whole := f.survey()
		// The child of a process that ends during a look may be missed, so two in a row must agree.
		atRest, running := whole && slices.EqualFunc(before, left, isUnchanged), false
		before = left
		for _, p := range alive(left) {
			if id := proctree.Identify(p); stopped[id].PID == 0 {
				_ = f.tree.Signal(p, unix.SIGSTOP) // One that cannot be stopped is looked at as it is.
				stopped[id], lastNew = p, []procfs.Process{p}
			}
			running = running || p.State == 'R' || p.State == 'S'
		}
		late := passed(deadline) && looks >= fewestLooks
		switch {
		case atRest && (!running || late):
			return those(slices.Concat(left, spared), holds)
		case late && len(lastNew) > 0: // It may have passed the output on to a process that we never saw.
			return lastNew
		case late:
			return elusive
		case atRest, !whole: // They, or the keeper, need a processor.
			time.Sleep(100 * time.Microsecond)
		}
	}
}

// holdersWhileRunning is for gVisor. That sends SIGHUP to a process group with a stopped member whenever
// another member is reaped, which would end the very writers that we look for. So nothing is stopped,
// and each of many looks is a chance to see a leftover hold the output.
func (f *front) holdersWhileRunning(holds func(procfs.Process) bool) []procfs.Process {
	var before []procfs.Process
	wasAtRest := false
	for deadline, looks := time.Now().Add(searchTime), 0; !passed(deadline) || looks < fewestLooks; looks++ {
		left, spared, whole := f.survey()
		if holders := those(slices.Concat(left, spared), holds); len(holders) > 0 {
			return holders
		}
		atRest := whole && slices.EqualFunc(before, left, isUnchanged)
		if atRest && len(alive(left)) == 0 {
			return nil
		}
		before, wasAtRest = left, wasAtRest || atRest
		time.Sleep(100 * time.Microsecond)
	}
	if !wasAtRest {
		return elusive
	}
	return nil
}

// those returns the processes that match, and overwrites the list.
func those(processes []procfs.Process, match func(procfs.Process) bool) []procfs.Process {
	return slices.DeleteFunc(processes, func(p procfs.Process) bool { return !match(p) })
}

func isUnchanged(a, b procfs.Process) bool {
	return proctree.Identify(a) == proctree.Identify(b) && a.Zombie() == b.Zombie()
}
