package wrap

import (
	"slices"

	"golang.org/x/sys/unix"

	"initbox/internal/proc"
	"initbox/internal/procfs"
	"initbox/reaper/internal/loop"
)

// streams are files of the caller. A process holds a file in written if it has it open for writing, and a
// file in read if it has it open at all.
type streams struct{ written, read []procfs.File }

// callersStreams returns the three standard streams.
func callersStreams() (s streams) {
	for _, fd := range []int{unix.Stdin, unix.Stdout, unix.Stderr} {
		file := procfs.OwnFile(fd)
		switch {
		case file.Type == unix.S_IFCHR && !loop.IsTerminal(fd): // Every daemon holds /dev/null.
		case fd == unix.Stdin:
			s.read = append(s.read, file)
		default:
			s.written = append(s.written, file)
		}
	}
	return s
}

// areHeldBy reports whether p holds one of the streams on any descriptor, or cannot be shown not to.
// session is the caller's.
func (s streams) areHeldBy(fs *procfs.FS, p procfs.Process, session int) bool {
	files, hidden := proc.Opened(fs, p, slices.Concat(s.written, s.read))
	// ssh-agent and the like hide their files, but a daemon in a session of its own has let go of ours.
	mayHoldUnseen := hidden && (p.Session == session || p.Unseen())
	if mayHoldUnseen || fs.Failure != nil {
		return true
	}
	return slices.ContainsFunc(files, func(f procfs.OpenFile) bool { return f.Write || slices.Contains(s.read, f.File) })
}
