package reaper

import (
	"slices"
	"syscall"
	"time"

	"initbox/internal/procfs"
	"initbox/reaper/internal/proctree"
)

// linger keeps a sweep from ending, for a while, the leftovers that may still be writing the output.
type linger struct {
	tree   *proctree.Tree
	output *proctree.Output
	until  time.Time
	// abandoned reports that the caller has killed wrap, and waits for no output.
	abandoned func() bool
	// cut are the writers that had to be ended.
	cut []procfs.Process
}

// notice ends the lingering early if sig, or the caller's leaving, asks for that.
func (l *linger) notice(sig syscall.Signal) {
	if asksToStop(sig) || l.abandoned() {
		l.until = time.Now()
	}
}

// sift returns those of processes that are to be ended now, and whether any other got a reprieve.
func (l *linger) sift(processes []procfs.Process, relist func() []procfs.Process) (toEnd []procfs.Process, reprieved bool) {
	over := passed(l.until)
	suspects := slices.DeleteFunc(slices.Clone(processes), procfs.Process.Zombie)
	living := len(suspects)
	if !over {
		writers := l.output.Writers(processes)
		suspects = slices.DeleteFunc(suspects, func(p procfs.Process) bool { return writers[p.PID] })
	}
	if len(suspects) == 0 {
		return nil, living > 0
	}
	// A running shell moves its descriptors about faster than they can be read, so only a look
	// at a stopped one proves that it does not hold the output. And a suspect may be feeding a
	// writer that has started since the list was made.
	defer l.tree.Freeze(suspects)()
	writers := l.output.Writers(slices.Concat(suspects, relist()))
	for _, p := range suspects {
		if writers[p.PID] && over {
			l.cut = append(l.cut, p)
		}
		if !writers[p.PID] || over {
			toEnd = append(toEnd, p)
		}
	}
	return toEnd, len(toEnd) < living
}
