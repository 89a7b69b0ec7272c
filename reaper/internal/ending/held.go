package ending

import (
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"initbox/internal/proc"
	"initbox/internal/procfs"
	"initbox/internal/sys"
	"initbox/internal/threads"
	"initbox/reaper/internal/loop"
)

// holdPipes keeps SIGPIPE from the processes whose ending begins in this step. It holds each pipe that they
// write to, if the pipe has lost its reader, or the reader has had a request to stop.
//
// A process that starts later is left out, and so is a reader that exits by itself. A clean-up may rely on
// SIGPIPE, as "yes | head" does.
func (e *ending) holdPipes(living []*progress) {
	t := e.tree
	var beginning []*progress
	for _, p := range living {
		if p.foundIn == t.steps && !p.cleanup && (p.parent == nil || p.parent.foundIn == t.steps) {
			beginning = append(beginning, p)
			for _, end := range e.pipesOf(p).Outputs() {
				t.pipes.watch(p, end)
			}
		}
	}
	for _, p := range beginning {
		if p.asked != 0 {
			e.holdInputs(p)
		}
	}
}

// holdInputs holds the pipes that p reads from the tree, since a signal may end p before their writers.
func (e *ending) holdInputs(p *progress) {
	for _, end := range p.pipes.Inputs() {
		if e.tree.pipes.written[end.File] && !e.tree.isCallersFile(end.File) {
			e.tree.pipes.hold(p, end)
		}
	}
}

// heldPipes are pipes that we have opened for reading, so that their writers can finish a clean-up.
type heldPipes struct {
	loop *loop.Loop
	fds  map[procfs.File]int
	// written are the pipes that a process has had for output when its ending began.
	written map[procfs.File]bool
}

// watch records an output of p, and holds the pipe if nobody reads it.
func (h *heldPipes) watch(p *progress, output procfs.OpenFile) {
	if h.written == nil {
		h.written, h.fds = map[procfs.File]bool{}, map[procfs.File]int{}
	}
	if h.written[output.File] {
		return
	}
	h.written[output.File] = true
	// The kernel also knows the readers outside the tree. If it cannot be asked, the pipe counts as read.
	if events, _ := h.loop.FS.PollPipe(p.PID, output.FD); events&unix.POLLERR != 0 {
		h.hold(p, output)
	}
}

// hold opens a pipe of p for reading.
func (h *heldPipes) hold(p *progress, end procfs.OpenFile) {
	file, path := end.File, fmt.Sprintf("/proc/%d/fd/%d", p.PID, end.FD)
	if _, isHeld := h.fds[file]; isHeld {
		return
	}
	fd, err := threads.Do(h.loop.FS.Worker, func() (int, error) {
		return unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	})
	if err != nil {
		return // The writer fares as it would under any other init.
	}
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // Only a bad pointer fails.
	// The process may have put another file on its descriptor since, and the looks need descriptors too.
	if procfs.OwnFile(fd) != file || uint64(fd) > limit.Cur/2 {
		h.loop.Close([]int{fd})
		return
	}
	h.fds[file] = fd
}

// drain empties the pipes that are filling up, unless a process below root still reads them.
func (h *heldPipes) drain(root int) {
	filling := maps.Clone(h.fds)
	maps.DeleteFunc(filling, func(_ procfs.File, fd int) bool { return !isFilling(fd) })
	if len(filling) == 0 {
		return
	}
	all, err := proc.Descendants(h.loop.FS, proc.Search{Root: root})
	if err != nil {
		return
	}
	for _, p := range all {
		for _, end := range proc.Pipes(h.loop.FS, p) {
			if end.Read {
				delete(filling, end.File)
			}
		}
	}
	for _, fd := range filling {
		discard(fd)
	}
}

func isFilling(fd int) bool {
	var waiting int32
	size, err := sys.Fcntl(fd, unix.F_GETPIPE_SZ, 0)
	return sys.Ioctl(fd, unix.TIOCINQ, &waiting) && waiting > 0 && (err != nil || int(waiting) >= size/4)
}

// discard reads what is in a pipe, and makes the pipe large enough to take all that comes until the next step.
func discard(fd int) {
	const size = 1 << 20
	_, _ = sys.Fcntl(fd, unix.F_SETPIPE_SZ, size) // With a small pipe, the writer is only slower.
	var buffer [16 << 10]byte
	for range size / len(buffer) {
		if n, _ := sys.Read(fd, buffer[:]); n == 0 {
			return
		}
	}
}

func (h *heldPipes) release() {
	h.loop.Close(slices.Collect(maps.Values(h.fds)))
	h.fds, h.written = nil, nil
}
