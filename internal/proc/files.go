package proc

import (
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
)

// OpenFiles are descriptors of one process, or of several.
type OpenFiles []procfs.OpenFile

// Inputs returns the descriptors of the files that are read and not written. Many a daemon has a pipe to
// itself, for its signals.
func (files OpenFiles) Inputs() OpenFiles {
	return files.without(func(f procfs.OpenFile) bool { return f.Write })
}

// Outputs returns the descriptors of the files that are written and not read.
func (files OpenFiles) Outputs() OpenFiles {
	return files.without(func(f procfs.OpenFile) bool { return f.Read })
}

// without leaves out all the descriptors of each file that has an unwanted one.
func (files OpenFiles) without(unwanted func(procfs.OpenFile) bool) OpenFiles {
	leftOut := map[procfs.File]bool{}
	for _, f := range files {
		leftOut[f.File] = leftOut[f.File] || unwanted(f)
	}
	return slices.DeleteFunc(slices.Clone(files), func(f procfs.OpenFile) bool { return leftOut[f.File] })
}

// Meet reports whether the two lists have a file in common.
func (files OpenFiles) Meet(others OpenFiles) bool {
	theirs := setOf(others)
	return slices.ContainsFunc(files, func(f procfs.OpenFile) bool { return theirs[f.File] })
}

func setOf(files OpenFiles) map[procfs.File]bool {
	set := map[procfs.File]bool{}
	for _, f := range files {
		set[f.File] = true
	}
	return set
}

// A server may have a descriptor for each of its clients, so most looks stop after firstDescriptors.
const firstDescriptors, allDescriptors = 1000, math.MaxInt

// Pipes returns the descriptors that p has on pipes, named or not, among its first thousand.
func Pipes(fs *procfs.FS, p procfs.Process) OpenFiles {
	ends, _ := fs.OpenFiles(p.PID, firstDescriptors, func(f procfs.File) bool { return f.Type == unix.S_IFIFO })
	return ends // A process that may not be read shows no pipes.
}

// Opened returns all the descriptors that p has on any of files, and whether p may have descriptors that
// we cannot see.
func Opened(fs *procfs.FS, p procfs.Process, files []procfs.File) (opened []procfs.OpenFile, hidden bool) {
	if p.Zombie() {
		return nil, false
	}
	if p.Unseen() || p.State == 'Z' { // A process whose main thread has exited shows no descriptors.
		return nil, true
	}
	opened, err := fs.OpenFiles(p.PID, allDescriptors, func(f procfs.File) bool { return slices.Contains(files, f) })
	if err != nil && err != unix.ENOENT {
		// A process that is exiting denies access too, but holds nothing. Its command line is empty by then.
		args, _ := fs.CommandLine(p.PID)
		hidden = args != ""
	}
	return opened, hidden
}
