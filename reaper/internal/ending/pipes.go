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

// pipesOf reads the pipes of p, at most once in a step.
func (e *ending) pipesOf(p *progress) []proc.OpenFile {
	if p.pipesIn != e.tree.steps && !p.Unseen() {
		p.pipesIn = e.tree.steps
		p.pipes, _ = proc.Pipes(e.tree.loop.FS, p.Process)
	}
	return p.pipes
}

// inputsOf returns what p reads from another process of the tree: pipes, named or not, and a socket as
// its standard input.
func (e *ending) inputsOf(p *progress) (inputs []procfs.File) {
	if p.Unseen() {
		return nil
	}
	ends := e.pipesOf(p)
	for _, end := range ends {
		// Many a daemon has a pipe to itself, for its signals.
		toItself := slices.ContainsFunc(ends, func(other proc.OpenFile) bool { return other.File == end.File && other.Write })
		if end.Read && (end.FD == unix.Stdin || !toItself) {
			inputs = append(inputs, end.File)
		}
	}
	if stdin, _ := e.tree.loop.FS.File(p.PID, unix.Stdin); stdin.Type == unix.S_IFSOCK {
		inputs = append(inputs, stdin)
	}
	return slices.DeleteFunc(inputs, e.tree.isCallersFile)
}

func (t *Tree) isCallersFile(file procfs.File) bool {
	return slices.Contains(t.loop.CallersFiles, file)
}

// writersOf returns a writer for each pipe that a wanted process was last seen to write to, and not to read.
func writersOf(living []*progress, wanted func(*progress) bool) map[procfs.File]*progress {
	writers := map[procfs.File]*progress{}
	for _, p := range living {
		for _, end := range p.pipes {
			toItself := slices.ContainsFunc(p.pipes, func(other proc.OpenFile) bool { return other.File == end.File && other.Read })
			if end.Write && !toItself && wanted(p) {
				writers[end.File] = p
			}
		}
	}
	return writers
}

// holdPipes keeps SIGPIPE from the processes whose ending begins in this step. It holds each pipe that they
// write to, if the pipe has no reader, or has one that is being ended too.
//
// A process that starts later is left out. A clean-up may rely on SIGPIPE, as "yes | head" does.
func (e *ending) holdPipes(living []*progress) {
	t := e.tree
	begins := func(p *progress) bool {
		return p.foundIn == t.steps && !p.cleanup && (p.parent == nil || p.parent.foundIn == t.steps)
	}
	isRead := map[procfs.File]bool{}
	for _, p := range living {
		if begins(p) {
			for _, end := range e.pipesOf(p) {
				isRead[end.File] = isRead[end.File] || !end.Write && !t.isCallersFile(end.File)
			}
		}
	}
	for file, writer := range writersOf(living, begins) {
		i := slices.IndexFunc(writer.pipes, func(end proc.OpenFile) bool { return end.File == file })
		t.pipes.hold(file, fmt.Sprintf("/proc/%d/fd/%d", writer.PID, writer.pipes[i].FD), isRead[file])
	}
}

// heldPipes are pipes that we have opened for reading, so that their writers can finish a clean-up.
type heldPipes struct {
	loop *loop.Loop
	fds  map[procfs.File]int
}

// hold opens the pipe behind path. Unless evenIfRead is set, it does so only if nobody else reads the pipe.
func (h *heldPipes) hold(file procfs.File, path string, evenIfRead bool) {
	if _, isHeld := h.fds[file]; isHeld {
		return
	}
	fd, err := threads.Do(h.loop.FS.Worker, func() (int, error) {
		if !evenIfRead && hasReader(path) {
			return 0, unix.EBUSY
		}
		return unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	})
	if err != nil {
		return // The writer fares as it would under any other init.
	}
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // Only a bad pointer fails.
	// The writer may have put another file on its descriptor since, and the looks need descriptors too.
	if procfs.OwnFile(fd) != file || uint64(fd) > limit.Cur/2 {
		h.loop.Close([]int{fd})
		return
	}
	if h.fds == nil {
		h.fds = map[procfs.File]int{}
	}
	h.fds[file] = fd
}

// hasReader asks the kernel, which also knows the readers outside the tree. It refuses to open a named
// pipe without a reader, and reports an unnamed one as broken.
func hasReader(path string) bool {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err != unix.ENXIO
	}
	defer unix.Close(fd)
	state := []unix.PollFd{{Fd: int32(fd)}}
	_, _ = unix.Poll(state, 0) // If the poll fails, the pipe counts as read.
	return state[0].Revents&unix.POLLERR == 0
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
		ends, _ := proc.Pipes(h.loop.FS, p)
		for _, end := range ends {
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
	h.fds = nil
}
