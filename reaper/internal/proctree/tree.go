// Package proctree finds the descendants of a subreaper, and signals them and nobody else.
package proctree

import (
	"slices"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
	"initbox/internal/sys"
	"initbox/internal/threads"
)

// Tree is the tree of processes below Root.
type Tree struct {
	// Root is the PID at the top of the tree. New sets it to the calling process.
	Root int
	// Helper, unless it is 0, is a child of Root that belongs to initbox. The helper's children
	// are listed, and the helper itself is not.
	Helper int

	fs   procfs.FS
	self int
	// scanned holds every process by its parent, on a kernel that has no list of children.
	scanned map[int][]procfs.Process
	strays  *strays
}

// New returns the Tree below the calling process. It leaves its reads to worker, so that no
// method blocks for long.
func New(worker *threads.Worker) *Tree {
	return &Tree{Root: unix.Getpid(), fs: procfs.FS{Worker: worker}, self: unix.Getpid()}
}

// Reset makes t the tree below the calling process again, as New returned it. It does not replace
// the FS, which a stalled read may still be using.
func (t *Tree) Reset() {
	t.Root, t.Helper = t.self, 0
	t.scanned = nil
	t.strays = nil
	t.fs.Failure = nil
}

// FS is how the tree reads /proc. While it has a Failure, the tree does without /proc.
func (t *Tree) FS() *procfs.FS { return &t.fs }

// HasProc reports whether /proc can be read, and numbers processes as our system calls do.
func (t *Tree) HasProc() bool {
	pid, err := t.fs.OwnPID()
	return err == nil && pid == t.self && t.fs.Failure == nil
}

// IsTop reports whether p is a child of Root or of Helper.
func (t *Tree) IsTop(p procfs.Process) bool {
	return p.Parent == t.Root || t.Helper != 0 && p.Parent == t.Helper
}

// Descendants lists the tree, zombies too, each parent before its children. It leaves out the processes
// that spare picks, with all that is below them. A process that gets a new parent meanwhile may be missed,
// but then one of its former ancestors is listed. So an empty list proves that the tree is empty, unless
// Root or Helper has reaped a child meanwhile.
//
// Without /proc it finds only the caller's own children.
func (t *Tree) Descendants(spare func(procfs.Process) bool) []procfs.Process {
	if found, ok := t.DescendantsInProc(spare); ok {
		return found
	}
	return slices.DeleteFunc(t.childrenWithoutProc(), spare)
}

// DescendantsInProc is Descendants with /proc as its only source. It reports whether /proc could be read.
func (t *Tree) DescendantsInProc(spare func(procfs.Process) bool) (found []procfs.Process, ok bool) {
	if !t.HasProc() {
		return nil, false
	}
	t.chooseSource()
	tops := t.childrenOf(t.Root)
	if t.Helper != 0 {
		tops = append(tops, t.childrenOf(t.Helper)...)
	}
	tops = slices.DeleteFunc(tops, func(p procfs.Process) bool { return p.PID == t.Helper || spare(p) })
	found = t.withDescendants(tops, spare)
	if t.strays != nil {
		found = t.addStrays(found, spare)
	}
	return found, t.fs.Failure == nil
}

// withDescendants appends to found all that is below its processes.
func (t *Tree) withDescendants(found []procfs.Process, spare func(procfs.Process) bool) []procfs.Process {
	for i := 0; i < len(found); i++ {
		// If the parent has gone since, these may be the children of another process that got its PID.
		if children := t.childrenOf(found[i].PID); len(children) > 0 && t.stillThere(found[i]) {
			found = append(found, slices.DeleteFunc(children, spare)...)
		}
	}
	return found
}

// chooseSource reads every process beforehand, if the kernel has no lists of children.
func (t *Tree) chooseSource() {
	t.scanned = nil
	if _, err := t.fs.Children(t.self); err != nil {
		t.scanned = t.scanAll()
	}
}

func (t *Tree) childrenOf(parent int) (children []procfs.Process) {
	if t.scanned != nil {
		return slices.Clone(t.scanned[parent])
	}
	pids, _ := t.fs.Children(parent)
	for _, pid := range pids {
		child, err := t.fs.Process(pid)
		unseen := procfs.Process{PID: pid, Parent: parent}
		if err != nil && t.IsTop(unseen) && unix.Kill(pid, 0) != unix.ESRCH {
			child = unseen // Hidden by hidepid, but surely ours.
		}
		// gVisor's lists of children have threads in them too.
		if child.Parent == parent && (child.Threads <= 1 || !t.fs.IsThread(pid)) {
			children = append(children, child)
		}
	}
	return children
}

func (t *Tree) scanAll() map[int][]procfs.Process {
	byParent := map[int][]procfs.Process{}
	pids, _ := t.fs.PIDs(nil)
	for _, pid := range pids {
		if p, err := t.fs.Process(pid); err == nil {
			byParent[p.Parent] = append(byParent[p.Parent], p)
		}
	}
	return byParent
}

// EveryoneElse is the PID that kill(2) takes for all other processes. Without /proc, it is all that PID 1 finds.
const EveryoneElse = -1

// childrenWithoutProc finds only the caller's own children. The other descendants become its
// children as their parents die.
func (t *Tree) childrenWithoutProc() []procfs.Process {
	if !sys.HasChildren() {
		return nil
	}
	if t.self == 1 {
		return []procfs.Process{{PID: EveryoneElse, Parent: t.self, Name: "(all that is left)"}}
	}
	var children []procfs.Process
	for pid := sys.NextChild(0); pid != 0; pid = sys.NextChild(pid) {
		children = append(children, procfs.Process{PID: pid, Parent: t.self})
	}
	return children
}
