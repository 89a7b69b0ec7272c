// Package proctree finds the caller's descendants, and signals them and nobody else.
//
// The caller must be their subreaper, and must not reap while it uses what Descendants returned.
// All system calls here keep their thread, so they are safe when no PID is free.
package proctree

import (
	"slices"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
)

// Tree is the tree of processes below the caller.
type Tree struct {
	fs   procfs.FS
	self int
}

// New returns the caller's Tree.
func New() *Tree { return &Tree{fs: procfs.FS{KeepThread: true}, self: unix.Getpid()} }

// IsChild reports whether p is the caller's own child.
func (t *Tree) IsChild(p procfs.Process) bool { return p.Parent == t.self }

// Descendants lists them, zombies too, each parent before its children. It leaves out those that
// spare picks, with all that is below them. A process that moves meanwhile may be missed, but then
// one of its former ancestors is listed, so an empty list is true.
func (t *Tree) Descendants(spare func(procfs.Process) bool) []procfs.Process {
	childrenOf := t.childLister()
	var found []procfs.Process
	visit := func(parent procfs.Process) {
		found = append(found, slices.DeleteFunc(childrenOf(parent), spare)...)
	}
	visit(procfs.Process{PID: t.self})
	for i := 0; i < len(found); i++ {
		visit(found[i])
	}
	return found
}

// childLister picks the best way that this kernel and this /proc offer.
func (t *Tree) childLister() func(parent procfs.Process) []procfs.Process {
	if pid, err := t.fs.OwnPID(); err != nil || pid != t.self {
		return t.childrenWithoutProc
	}
	if _, err := t.fs.Children(t.self); err != nil {
		byParent := t.scanAll()
		return func(parent procfs.Process) []procfs.Process { return byParent[parent.PID] }
	}
	return t.children
}

func (t *Tree) children(parent procfs.Process) []procfs.Process {
	pids, _ := t.fs.Children(parent.PID)
	var children []procfs.Process
	for _, pid := range pids {
		child, err := t.fs.Process(pid)
		if err != nil && parent.PID == t.self {
			child = procfs.Process{PID: pid, Parent: t.self} // Hidden by hidepid, but surely ours.
		}
		if child.Parent == parent.PID {
			children = append(children, child)
		}
	}
	if len(children) > 0 && parent.PID != t.self && !t.stillThere(parent) {
		return nil // They may be the children of a stranger who got its PID.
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

// childrenWithoutProc finds only the caller's own children. The others become such as their
// parents die.
func (t *Tree) childrenWithoutProc(parent procfs.Process) []procfs.Process {
	const everyoneElse, highestPID = -1, 1 << 22
	if parent.PID != t.self {
		return nil
	}
	if t.self == 1 { // The whole namespace is ours, and kill(2) has a name for it.
		return []procfs.Process{{PID: everyoneElse, Parent: t.self, Name: "(all that is left)"}}
	}
	var children []procfs.Process
	for pid := 1; pid <= highestPID; pid++ {
		if waitable(unix.P_PID, pid) {
			children = append(children, procfs.Process{PID: pid, Parent: t.self})
		}
	}
	return children
}

// HasChildren reports whether the caller has any child, dead or alive.
func HasChildren() bool { return waitable(unix.P_ALL, 0) }

func waitable(kind, pid int) bool {
	_, _, errno := unix.RawSyscall6(unix.SYS_WAITID, uintptr(kind), uintptr(pid), 0, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, 0, 0)
	return errno == 0
}
