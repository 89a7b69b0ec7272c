package measure

import (
	"slices"
	"time"

	"initbox/internal/proc"
	"initbox/internal/procfs"
	"initbox/internal/sys"
	"initbox/internal/text"
)

// mostDescriptors is how many descriptors are looked at among the leftovers, and as many again in the
// workload. A server may have a descriptor for each of its clients, and a probe has only one second.
const mostDescriptors = 5000

// pipeEnd is a descriptor on a pipe.
type pipeEnd struct {
	holder *procfs.Process
	proc.OpenFile
}

// blockingOrphans returns the old leftovers that write to a pipe which the workload reads. A pipe that
// the workload can write to as well does not count, since it would stay open without the leftover.
func (a *analysis) blockingOrphans(origins *origins) (blocking []BlockingOrphan) {
	var writers []pipeEnd
	// suspects are the pipes that leftovers write to, and the workload is not known to.
	suspects := map[procfs.File]bool{}
	a.visitPipes(a.orphans, a.ages.hasStayed, func(end pipeEnd) {
		if end.Write {
			writers = append(writers, end)
			suspects[end.File] = true
		}
	})
	readers := map[procfs.File]*procfs.Process{}
	a.visitPipes(a.tree.Roots, func(*procfs.Process) bool { return len(suspects) > 0 }, func(end pipeEnd) {
		if end.Write {
			delete(suspects, end.File)
		} else if end.Read && readers[end.File] == nil {
			readers[end.File] = end.holder
		}
	})
	writers = slices.DeleteFunc(writers, func(end pipeEnd) bool { return !suspects[end.File] || readers[end.File] == nil })
	writers = slices.CompactFunc(writers, func(a, b pipeEnd) bool { return a.holder == b.holder })
	for _, end := range writers {
		waiting := readers[end.File]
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
	left := mostDescriptors
	for _, top := range tops {
		a.tree.Walk(top, func(p *procfs.Process) {
			if left <= 0 || !wanted(p) {
				return
			}
			ends, lookedAt := proc.Pipes(a.snapshot.fs, *p)
			left -= 1 + lookedAt
			for _, end := range ends {
				visit(pipeEnd{p, end})
			}
		})
	}
}
