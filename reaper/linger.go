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
	for began := time.Now(); ; {
		left, spared, whole := f.survey()
		if len(left) == 0 && whole {
			return nil, interrupted
		}
		over := interrupted || passed(until)
		if over || !slices.ContainsFunc(slices.Concat(left, spared), holds) {
			if holders = f.holdersAtRest(holds); over || len(holders) == 0 {
				return holders, interrupted
			}
		}
		interrupted = f.stop.isRequest(f.wait(f.reaps, earliest(until, nextLook(began))).Number)
	}
}

// holdersAtRest looks while all leftovers are stopped. A running shell moves its descriptors about,
// and forks, faster than that can be read, so nothing else proves that none holds the output.
//
// gVisor sends SIGHUP to a process group that has a stopped member whenever another member is
// reaped, which would end the very writers that we look for. So there nothing is stopped, and each
// of the many looks that a running leftover gets is a chance to see it hold the output.
func (f *front) holdersAtRest(holds func(procfs.Process) bool) []procfs.Process {
	const patience, fewestLooks = 100 * time.Millisecond, 10
	mayStop := !sys.OnGVisor()
	holdersAmong := func(left, spared []procfs.Process) []procfs.Process {
		return slices.DeleteFunc(slices.Concat(left, spared), func(p procfs.Process) bool { return !holds(p) })
	}
	stopped := map[proctree.Identity]procfs.Process{}
	defer func() {
		for _, p := range stopped {
			f.tree.Continue(p)
		}
	}()
	var before, lastNew []procfs.Process
	wasAtRest := false
	for deadline, looks := time.Now().Add(patience), 1; ; looks++ {
		left, spared, whole := f.survey()
		if !mayStop {
			if holders := holdersAmong(left, spared); len(holders) > 0 {
				return holders
			}
		}
		// The child of a process that ends during a look may be missed, so two in a row must agree.
		atRest, running := whole && slices.EqualFunc(before, left, isUnchanged), false
		before, wasAtRest = left, wasAtRest || atRest
		for _, p := range alive(left) {
			if id := proctree.Identify(p); mayStop && stopped[id].PID == 0 {
				_ = f.tree.Signal(p, unix.SIGSTOP) // One that cannot be stopped is looked at as it is.
				stopped[id], lastNew = p, []procfs.Process{p}
			}
			running = running || p.State == 'R' || p.State == 'S'
		}
		late := passed(deadline) && looks >= fewestLooks
		switch {
		case atRest && (!running || late):
			return holdersAmong(left, spared)
		case late && !mayStop && wasAtRest: // Unstopped, a leftover that forks now and then is not at rest in each look.
			return nil
		case late && len(lastNew) > 0: // It may have passed the output on to a process that we never saw.
			return lastNew
		case late:
			return []procfs.Process{{Name: "(a process that keeps changing its PID)"}}
		case atRest, !whole: // They, or the keeper, need a processor.
			time.Sleep(100 * time.Microsecond)
		}
	}
}

func isUnchanged(a, b procfs.Process) bool {
	return proctree.Identify(a) == proctree.Identify(b) && a.Zombie() == b.Zombie()
}
