package measure

import (
	"slices"
	"time"

	"initbox/internal/procfs"
	"initbox/internal/sys"
	"initbox/internal/text"
)

// mostDescriptors is how many descriptors are looked at among the leftovers, and as many again in the
// workload. A server may have a descriptor for each of its clients, and a probe has only one second.
const mostDescriptors = 5000

// pipeEnd is a descriptor on a pipe.
type pipeEnd struct {
	holder      *procfs.Process
	pipe        int
	read, write bool
}

// blockingOrphans returns the old leftovers that write to a pipe which the workload reads. A pipe that
// the workload can write to as well does not count, since it would stay open without the leftover.
func (a *analysis) blockingOrphans(origins *origins) (blocking []BlockingOrphan) {
	var writers []pipeEnd
	// suspects are the pipes that leftovers write to, and the workload is not known to.
	suspects := map[int]bool{}
	a.visitPipes(a.orphans, a.ages.hasStayed, func(end pipeEnd) {
		if end.write {
			writers = append(writers, end)
			suspects[end.pipe] = true
		}
	})
	readers := map[int]*procfs.Process{}
	a.visitPipes(a.roots, func(*procfs.Process) bool { return len(suspects) > 0 }, func(end pipeEnd) {
		if end.write {
			delete(suspects, end.pipe)
		} else if end.read && readers[end.pipe] == nil {
			readers[end.pipe] = end.holder
		}
	})
	writers = slices.DeleteFunc(writers, func(end pipeEnd) bool { return !suspects[end.pipe] || readers[end.pipe] == nil })
	writers = slices.CompactFunc(writers, func(a, b pipeEnd) bool { return a.holder == b.holder })
	for _, end := range writers {
		waiting := readers[end.pipe]
		blocking = append(blocking, BlockingOrphan{
			Named: origins.name(end.holder), Age: time.Duration(a.ages.now-end.holder.Started) * sys.Tick,
			Reader: Named{PID: waiting.PID, Name: text.Printable(waiting.Name)}, Init: a.adopter,
		})
	}
	sortLargestFirst(blocking, func(b *BlockingOrphan) int { return int(b.Age) })
	return blocking
}

// visitPipes visits the pipes of each wanted process in some trees. It misses the processes that it may not read.
func (a *analysis) visitPipes(tops []*procfs.Process, wanted func(*procfs.Process) bool, visit func(pipeEnd)) {
	fs := a.snapshot.fs
	left := mostDescriptors
	for _, top := range tops {
		a.walk(top, func(p *procfs.Process) {
			if left <= 0 || !wanted(p) {
				return
			}
			fds, _ := fs.FirstDescriptors(p.PID)
			left -= 1 + len(fds)
			for _, fd := range fds {
				if pipe, isPipe := fs.Pipe(p.PID, fd); isPipe {
					read, write, _ := fs.Access(p.PID, fd)
					visit(pipeEnd{p, pipe, read, write})
				}
			}
		})
	}
}
