package wrap

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/proc"
	"initbox/internal/procfs"
	"initbox/internal/sys"
	"initbox/reaper/internal/deadline"
	"initbox/reaper/internal/ending"
)

// linger waits while any leftover holds standard output. No leftover is ended meanwhile, since any of
// them may be feeding the holder in a way that cannot be traced. linger returns the processes that
// still hold the output when the time is over, or when a request to stop interrupts the wait.
func (f *front) linger(until time.Time) (holders []procfs.Process, interrupted bool) {
	output := procfs.OwnFile(unix.Stdout)
	if output.Type == unix.S_IFCHR { // Nothing is cut short on a terminal or /dev/null.
		return nil, false
	}
	stream := streams{written: []procfs.File{output}}
	holds := func(p procfs.Process) bool { return stream.areHeldBy(f.loop.FS, p, f.sparing.session) }
	findHolders := f.holdersAtRest
	if sys.OnGVisor() {
		findHolders = f.holdersWhileRunning
	}
	for began := time.Now(); ; {
		look := f.look()
		if look.IsEmpty() {
			return nil, interrupted
		}
		over := interrupted || deadline.Passed(until)
		if over || !slices.ContainsFunc(slices.Concat(look.Left, look.Spared), holds) {
			holders = findHolders(holds)
			if over || len(holders) == 0 {
				return holders, interrupted
			}
		}
		sig := f.loop.Wait(deadline.Earliest(until, ending.NextLook(began)))
		interrupted = f.stop.IsRequest(sig.Number)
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
	paused := map[proc.Identity]func(){}
	defer func() {
		for _, resume := range paused {
			resume()
		}
	}()
	var before, lastNew []procfs.Process
	for until, looks := time.Now().Add(searchTime), 1; ; looks++ {
		look := f.look()
		atRest := isAtRest(before, look)
		before = look.Left
		running := false
		for _, p := range alive(look.Left) {
			if id := proc.Identify(p); paused[id] == nil {
				paused[id] = f.tree.Pause(p)
				lastNew = []procfs.Process{p}
			}
			running = running || p.State == 'R' || p.State == 'S'
		}
		late := deadline.Passed(until) && looks >= fewestLooks
		switch {
		case atRest && (!running || late):
			return holdersIn(look, holds)
		case late && len(lastNew) > 0: // The newest process may have passed the output to one that we never saw.
			return lastNew
		case late:
			return unseenLeftover
		case atRest, !look.Complete: // The leftovers need a processor to stop, or the keeper needs one to reap.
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
	for until, looks := time.Now().Add(searchTime), 0; !deadline.Passed(until) || looks < fewestLooks; looks++ {
		look := f.look()
		if holders := holdersIn(look, holds); len(holders) > 0 {
			return holders
		}
		atRest := isAtRest(before, look)
		if atRest && len(alive(look.Left)) == 0 {
			return nil
		}
		before = look.Left
		wasAtRest = wasAtRest || atRest
		time.Sleep(100 * time.Microsecond)
	}
	if !wasAtRest {
		return unseenLeftover
	}
	return nil
}

// holdersIn returns the processes of a look, spared or not, that hold the output.
// It cannot see a descriptor that is being passed over a socket, which no process has open meanwhile.
func holdersIn(look ending.Look, holds func(procfs.Process) bool) []procfs.Process {
	return slices.DeleteFunc(slices.Concat(look.Left, look.Spared), func(p procfs.Process) bool { return !holds(p) })
}

func alive(processes []procfs.Process) []procfs.Process {
	return slices.DeleteFunc(slices.Clone(processes), procfs.Process.Zombie)
}

// isAtRest reports whether look has found the same leftovers as the look before it. The child of a process that
// ends during a look may be missed, so two looks in a row must agree.
func isAtRest(before []procfs.Process, look ending.Look) bool {
	return look.Complete && slices.EqualFunc(before, look.Left, func(a, b procfs.Process) bool {
		return proc.Identify(a) == proc.Identify(b) && a.Zombie() == b.Zombie()
	})
}
