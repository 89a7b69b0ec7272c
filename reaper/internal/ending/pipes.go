package ending

import (
	"slices"

	"golang.org/x/sys/unix"

	"initbox/internal/proc"
	"initbox/internal/procfs"
)

// pipesOf reads the pipes of p, at most once in a step.
func (e *ending) pipesOf(p *progress) proc.OpenFiles {
	if p.pipesIn != e.tree.steps && !p.Unseen() {
		p.pipesIn = e.tree.steps
		p.pipes = proc.Pipes(e.tree.loop.FS, p.Process)
	}
	return p.pipes
}

// hasInput reports whether p reads from another process of the tree: through a pipe, named or not, or a
// socket as its standard input.
func (e *ending) hasInput(p *progress) bool {
	if p.Unseen() {
		return false
	}
	t := e.tree
	stdin, _ := t.loop.FS.File(p.PID, unix.Stdin)
	if (stdin.Type == unix.S_IFSOCK || stdin.Type == unix.S_IFIFO) && !t.isCallersFile(stdin) {
		return true
	}
	return slices.ContainsFunc(e.pipesOf(p).Inputs(), func(end procfs.OpenFile) bool { return !t.isCallersFile(end.File) })
}

func (t *Tree) isCallersFile(file procfs.File) bool {
	return slices.Contains(t.loop.CallersFiles, file)
}

// filtersOfAwaited returns the processes that pass on the output of an awaited process, as tee does. A filter
// ends by itself after its writer, and SIGTERM would lose the writer's last lines.
//
// A process with a handler is no filter, since it may be a server that has to be asked. Nor is a process
// that writes back to the writer, which may be waiting for its end.
func filtersOfAwaited(living []*progress) map[*progress]bool {
	readers := map[procfs.File][]*progress{}
	for _, p := range living {
		if p.awaited && !p.TakesTerm && p.asked == 0 {
			for _, end := range p.pipes.Inputs() {
				readers[end.File] = append(readers[end.File], p)
			}
		}
	}
	filters := map[*progress]bool{}
	var follow func(source, writer *progress)
	follow = func(source, writer *progress) {
		for _, end := range writer.pipes.Outputs() {
			next := readers[end.File]
			delete(readers, end.File)
			for _, p := range next {
				if !p.pipes.Outputs().Meet(source.pipes.Inputs()) {
					filters[p] = true
					follow(source, p)
				}
			}
		}
	}
	for _, p := range living {
		isNextToBeAsked := p.TakesTerm && (p.parent == nil || p.parent.asked != 0)
		if p.awaited && (p.asked != 0 || isNextToBeAsked) {
			follow(p, p)
		}
	}
	return filters
}
