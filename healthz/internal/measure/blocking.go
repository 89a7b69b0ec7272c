package measure

import (
	"slices"
	"time"

	"initbox/internal/procfs"
	"initbox/internal/sys"
	"initbox/internal/text"
)

// mostDescriptors bounds the look at the leftovers, and again that at the workload, since a server
// may have a descriptor for each of its clients and a probe has one second.
const mostDescriptors = 5000

// pipeEnd is a descriptor on a pipe.
type pipeEnd struct {
	holder      *procfs.Process
	pipe        int
	read, write bool
}

// blockingOrphans returns the old leftovers that write to a pipe which the workload reads. While the
// workload can write to that pipe too, it is not the leftover that keeps it open.
func (s *survey) blockingOrphans(origins *origins) (blocking []BlockingOrphan) {
	var writers []pipeEnd
	// suspects are the pipes that leftovers write to, and the workload is not known to.
	suspects := map[int]bool{}
	s.visitPipes(s.orphans, s.ages.hasStayed, func(end pipeEnd) {
		if end.write {
			writers, suspects[end.pipe] = append(writers, end), true
		}
	})
	readers := map[int]*procfs.Process{}
	s.visitPipes(s.roots, func(*procfs.Process) bool { return len(suspects) > 0 }, func(end pipeEnd) {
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
			Named: origins.name(end.holder), Age: time.Duration(s.ages.now-end.holder.Started) * sys.Tick,
			Reader: Named{PID: waiting.PID, Name: text.Printable(waiting.Name)}, Init: s.adopter,
		})
	}
	sortLargestFirst(blocking, func(b *BlockingOrphan) int { return int(b.Age) })
	return blocking
}

// visitPipes looks at the wanted processes in some trees. It misses what it may not read.
func (s *survey) visitPipes(tops []*procfs.Process, wanted func(*procfs.Process) bool, visit func(pipeEnd)) {
	fs, left := s.census.fs, mostDescriptors
	for _, top := range tops {
		s.walk(top, func(p *procfs.Process) {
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
