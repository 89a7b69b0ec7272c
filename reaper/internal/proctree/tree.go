// Package proctree finds the descendants of a subreaper, and signals them and nobody else.
//
// All system calls here keep their thread, so they are safe when no PID is free.
package proctree

import (
	"slices"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
	"initbox/internal/sys"
)

// Tree is the tree of processes below Root.
type Tree struct {
	// Root is the caller at first.
	Root int
	// Helper, unless it is 0, is a child of Root that belongs to initbox. Its children are listed,
	// and it is not.
	Helper int

	fs     procfs.FS
	self   int
	buffer []int
	// scanned holds every process by its parent, on a kernel that has no list of children.
	scanned map[int][]procfs.Process
}

// New returns the caller's Tree.
func New() *Tree {
	return &Tree{Root: unix.Getpid(), fs: procfs.FS{KeepThread: true}, self: unix.Getpid()}
}

// FS reads /proc through the tree's buffers.
func (t *Tree) FS() *procfs.FS { return &t.fs }

// HasProc reports whether /proc is there, and numbers processes as our system calls do.
func (t *Tree) HasProc() bool {
	pid, err := t.fs.OwnPID()
	return err == nil && pid == t.self
}

// IsTop reports whether p is a child of initbox.
func (t *Tree) IsTop(p procfs.Process) bool {
	return p.Parent == t.Root || t.Helper != 0 && p.Parent == t.Helper
}

// Descendants lists them, zombies too, each parent before its children. It leaves out those that
// spare picks, with all that is below them. A process that moves meanwhile may be missed, but then
// one of its former ancestors is listed. So an empty list is true, unless Root or Helper has reaped.
func (t *Tree) Descendants(spare func(procfs.Process) bool) []procfs.Process {
	return t.DescendantsInto(nil, spare)
}

// DescendantsInto is Descendants that overwrites buffer. On most kernels it allocates nothing once that has grown.
func (t *Tree) DescendantsInto(buffer []procfs.Process, spare func(procfs.Process) bool) []procfs.Process {
	if !t.HasProc() {
		return slices.DeleteFunc(t.childrenWithoutProc(), spare)
	}
	t.chooseSource()
	found := buffer[:0]
	add := func(p procfs.Process) {
		if p.PID != t.Helper && !spare(p) {
			found = append(found, p)
		}
	}
	t.eachChild(procfs.Process{PID: t.Root}, add)
	if t.Helper != 0 {
		t.eachChild(procfs.Process{PID: t.Helper}, add)
	}
	for i := 0; i < len(found); i++ {
		before := len(found)
		if t.eachChild(found[i], add); len(found) > before && !t.stillThere(found[i]) {
			found = found[:before] // They may be the children of a stranger who got its PID.
		}
	}
	return found
}

func (t *Tree) chooseSource() {
	t.scanned = nil
	if _, err := t.fs.Children(t.self, t.buffer); err != nil {
		t.scanned = t.scanAll()
	}
}

func (t *Tree) eachChild(parent procfs.Process, visit func(procfs.Process)) {
	if t.scanned != nil {
		for _, child := range t.scanned[parent.PID] {
			visit(child)
		}
		return
	}
	t.buffer, _ = t.fs.Children(parent.PID, t.buffer)
	for _, pid := range t.buffer {
		child, err := t.fs.Process(pid)
		if unseen := (procfs.Process{PID: pid, Parent: parent.PID}); err != nil && t.IsTop(unseen) && unix.Kill(pid, 0) != unix.ESRCH {
			child = unseen // Hidden by hidepid, but surely ours.
		}
		if child.Parent == parent.PID && (child.Threads <= 1 || !t.fs.IsThread(pid)) {
			visit(child)
		}
	}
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

// childrenWithoutProc finds only the caller's own children. The others become such as their
// parents die.
func (t *Tree) childrenWithoutProc() []procfs.Process {
	const everyoneElse = -1
	if !sys.HasChildren() {
		return nil
	}
	if t.self == 1 { // The whole namespace is ours, and kill(2) has a name for it.
		return []procfs.Process{{PID: everyoneElse, Parent: t.self, Name: "(all that is left)"}}
	}
	var children []procfs.Process
	for pid := sys.NextChild(0); pid != 0; pid = sys.NextChild(pid) {
		children = append(children, procfs.Process{PID: pid, Parent: t.self})
	}
	return children
}
