package procfs

import (
	"bytes"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// Children returns the children of a process, sorted. It needs a kernel with CONFIG_PROC_CHILDREN.
// gVisor lists their threads too, and a child for each thread of its parent.
func (fs *FS) Children(parent Process) (children []int, err error) {
	pid, threads := parent.PID, []int{parent.PID}
	if parent.Threads != 1 {
		threads, err = fs.readNumbers(fs.pathOf(pid, "/task"))
	}
	if err != nil {
		return nil, err
	}
	for _, thread := range threads {
		content, err := fs.read(fs.pathOf(pid, "/task/"+strconv.Itoa(thread)+"/children"), inPieces)
		// Any thread but the first may have gone since it was listed.
		threadHasGone := err == unix.ENOENT && thread != pid
		if err != nil && !threadHasGone {
			return nil, err
		}
		for field := range bytes.FieldsSeq(content) {
			if child, ok := number(field); ok {
				children = append(children, child)
			}
		}
	}
	slices.Sort(children)
	return slices.Compact(children), nil
}

// IsThread reports whether pid is the id of a thread other than a process's first.
func (fs *FS) IsThread(pid int) bool {
	status, _ := fs.read(fs.pathOf(pid, "/status"), inPieces)
	leader, known := number(valueAfter(status, "\nTgid:"))
	return known && leader != pid
}
