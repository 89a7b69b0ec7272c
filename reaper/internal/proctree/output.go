package proctree

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
)

// Output is the caller's standard output, which its descendants may still be writing to.
type Output struct {
	tree *Tree
	// target is as /proc/PID/fd shows it.
	target string
	// session is the one that the descendants started in.
	session int
}

// Output returns nil when nothing can be cut short, as on a terminal or /dev/null.
func (t *Tree) Output() *Output {
	var stat unix.Stat_t
	if unix.Fstat(unix.Stdout, &stat) != nil || stat.Mode&unix.S_IFMT == unix.S_IFCHR {
		return nil
	}
	target, _ := t.fs.Target(procfs.Self, unix.Stdout)
	session, _ := unix.Getsid(0)
	return &Output{t, target, session}
}

// openFiles are the files that could carry a process's part of the output.
type openFiles struct {
	written, readPipes []string
	hidden             bool
}

// Writers returns the PIDs of those among processes whose end could cut the output short: those
// that hold it, those that feed a writer through a pipe, and the children of both.
func (o *Output) Writers(processes []procfs.Process) map[int]bool {
	files := make([]openFiles, len(processes))
	for i, p := range processes {
		files[i] = o.filesOf(p)
	}
	writers := map[int]bool{}
	leadsOut := map[string]bool{o.target: true}
	for grew := true; grew; {
		grew = false
		for i, p := range processes {
			writes := slices.ContainsFunc(files[i].written, func(file string) bool { return leadsOut[file] })
			// ssh-agent and the like hide their files, but a daemon in a session of its own has
			// let go of ours. Any other process that we cannot see into may be writing.
			mayWrite := files[i].hidden && (p.Session == o.session || p.State == 0)
			if !writers[p.PID] && (writes || mayWrite || writers[p.Parent]) {
				writers[p.PID], grew = true, true
				for _, pipe := range files[i].readPipes {
					leadsOut[pipe] = true
				}
			}
		}
	}
	return writers
}

func (o *Output) filesOf(p procfs.Process) (files openFiles) {
	if p.Zombie() {
		return files
	}
	if p.State == 0 || p.State == 'Z' { // There is no /proc, or its main thread has exited.
		return openFiles{hidden: true}
	}
	fs := &o.tree.fs
	fds, err := fs.Descriptors(p.PID)
	files.hidden = err == unix.EACCES
	for _, fd := range fds {
		target, err := fs.Target(p.PID, fd)
		files.hidden = files.hidden || err == unix.EACCES
		if target != o.target && !strings.HasPrefix(target, "pipe:") {
			continue
		}
		read, write, _ := fs.Access(p.PID, fd)
		if write {
			files.written = append(files.written, target)
		}
		if read && target != o.target {
			files.readPipes = append(files.readPipes, target)
		}
	}
	if files.hidden {
		// A process that is exiting denies us too. It has no arguments any more.
		args, _ := fs.CommandLine(p.PID)
		files.hidden = args != ""
	}
	return files
}

// IsFilter reports whether p reads from a pipe that was made below the caller.
func (t *Tree) IsFilter(p procfs.Process) bool {
	theirs, _ := t.fs.Target(p.PID, unix.Stdin)
	if p.State == 0 || !strings.HasPrefix(theirs, "pipe:") {
		return false
	}
	ours, _ := t.fs.Target(procfs.Self, unix.Stdin)
	return theirs != ours
}
