package proctree

import (
	"slices"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
)

// openFile is a descriptor of a process.
type openFile struct {
	procfs.File
	fd          int
	read, write bool
}

// openFiles returns the descriptors that p has on the wanted files, and whether p may have descriptors
// that we cannot see.
func (t *Tree) openFiles(p procfs.Process, wanted func(procfs.File) bool) (files []openFile, hidden bool) {
	if p.Zombie() {
		return nil, false
	}
	if p.State == 0 || p.State == 'Z' { // There is no /proc, or its main thread has exited.
		return nil, true
	}
	fds, err := t.fs.Descriptors(p.PID)
	hidden = err != nil && err != unix.ENOENT
	for _, fd := range fds {
		file, err := t.fs.File(p.PID, fd)
		hidden = hidden || err == unix.EACCES
		if err == nil && wanted(file) {
			read, write, _ := t.fs.Access(p.PID, fd)
			files = append(files, openFile{file, fd, read, write})
		}
	}
	if hidden {
		// A process that is exiting denies access too, but holds nothing. Its command line is empty by then.
		args, _ := t.fs.CommandLine(p.PID)
		hidden = args != ""
	}
	return files, hidden
}

// Streams are files of the caller, such as its standard output.
type Streams struct {
	// A process holds a file in Written if it has it open for writing, and a file in Read if it has it open at all.
	Written, Read []procfs.File
	// Session is the session that the descendants started in.
	Session int
}

// Holds reports whether p holds one of the streams on any descriptor, or cannot be shown not to.
func (t *Tree) Holds(p procfs.Process, s Streams) bool {
	files, hidden := t.openFiles(p, func(f procfs.File) bool { return slices.Contains(s.Written, f) || slices.Contains(s.Read, f) })
	// ssh-agent and the like hide their files, but a daemon in a session of its own has let go of ours.
	mayHoldUnseen := hidden && (p.Session == s.Session || p.State == 0)
	if mayHoldUnseen || t.fs.Failure != nil {
		return true
	}
	return slices.ContainsFunc(files, func(f openFile) bool { return f.write || slices.Contains(s.Read, f.File) })
}

// IsFilter reports whether p reads what another process of the tree writes: through a pipe, named or
// not, or through a socket as its input. The files in outside lead to the caller, and do not count.
func (t *Tree) IsFilter(p procfs.Process, outside []procfs.File) bool {
	files, _ := t.openFiles(p, func(f procfs.File) bool {
		return (f.Type == unix.S_IFIFO || f.Type == unix.S_IFSOCK) && !slices.Contains(outside, f)
	})
	return slices.ContainsFunc(files, func(f openFile) bool {
		// Many a daemon has a pipe to itself, for its signals.
		toItself := slices.ContainsFunc(files, func(other openFile) bool { return other.File == f.File && other.write })
		return f.read && (f.fd == unix.Stdin || !toItself)
	})
}
