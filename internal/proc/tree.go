// Package proc has what the reaper and the checks must agree on: the tree of processes, who holds
// which pipe, which child of an init is its workload, which processes come from a hook, and which jobs are stuck.
package proc

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
)

// Identity tells a process from a later one with the same PID.
type Identity struct{ PID, started int }

// Identify returns the Identity of p.
func Identify(p procfs.Process) Identity { return Identity{p.PID, p.Started} }

// StillThere reports whether the PID of p still belongs to p.
func StillThere(fs *procfs.FS, p procfs.Process) bool {
	now, err := fs.Process(p.PID)
	if err != nil {
		return p.Unseen()
	}
	return now.Started == p.Started
}

// Tree is some processes, linked by their parents.
type Tree struct {
	// Roots are the processes whose parent is not among them.
	Roots []*procfs.Process
	// Children has the others, by their parent's PID.
	Children map[int][]*procfs.Process
}

// Link makes a Tree of processes, which must be in the order of their PIDs.
func Link(processes []*procfs.Process) Tree {
	t := Tree{Children: map[int][]*procfs.Process{}}
	for _, p := range processes {
		_, hasParent := slices.BinarySearchFunc(processes, p.Parent, func(p *procfs.Process, pid int) int { return p.PID - pid })
		if hasParent {
			t.Children[p.Parent] = append(t.Children[p.Parent], p)
		} else {
			t.Roots = append(t.Roots, p)
		}
	}
	return t
}

// Walk visits top and its descendants, each parent before its children.
func (t Tree) Walk(top *procfs.Process, visit func(*procfs.Process)) {
	visit(top)
	for _, child := range t.Children[top.PID] {
		t.Walk(child, visit)
	}
}

// Search says which processes Descendants lists.
type Search struct {
	// Root is the PID at the top. It is not listed itself.
	Root int
	// Strays, unless it is 0, is a process group whose members count as descendants wherever they are. It is
	// for a kernel without subreapers, where Root loses its orphans to PID 1.
	Strays int
	// WithHidden lists the processes that hidepid hides at every level, and not only below Root. Such a process
	// cannot be told from a later one with its PID, so the list is then not safe to signal.
	WithHidden bool
	// Skip, if set, picks processes to leave out, with all that is below them.
	Skip func(procfs.Process) bool
}

// ErrNoProc says that /proc is missing, or does not number processes as our system calls do.
var ErrNoProc = errors.New("/proc is not mounted for this PID namespace")

// CheckProc returns nil if Descendants can use /proc.
func CheckProc(fs *procfs.FS) error {
	pid, err := fs.OwnPID()
	switch {
	case fs.Failure != nil:
		return fs.Failure
	case err == unix.ENOENT, err == nil && pid != os.Getpid():
		return ErrNoProc
	}
	return err
}

// Descendants lists processes, zombies too, each parent before its children. A process that gets a new
// parent meanwhile may be missed, but then one of its former ancestors is listed. So an empty list proves
// that the tree is empty, unless Root has reaped a child meanwhile.
//
// It follows the kernel's lists of children, so its cost does not grow with unrelated processes.
func Descendants(fs *procfs.FS, search Search) ([]procfs.Process, error) {
	if err := CheckProc(fs); err != nil {
		return nil, err
	}
	found, err := childrenOf(fs, procfs.Process{PID: search.Root}, true)
	if err != nil || search.Strays != 0 {
		return search.byScan(fs)
	}
	found = slices.DeleteFunc(found, search.skips)
	for i := 0; i < len(found); i++ {
		children, _ := childrenOf(fs, found[i], search.WithHidden)
		// If the parent has gone since, these may be the children of another process that got its PID.
		if len(children) > 0 && StillThere(fs, found[i]) {
			found = append(found, slices.DeleteFunc(children, search.skips)...)
		}
	}
	return found, fs.Failure
}

func (s Search) skips(p procfs.Process) bool { return s.Skip != nil && s.Skip(p) }

func childrenOf(fs *procfs.FS, parent procfs.Process, withHidden bool) (children []procfs.Process, err error) {
	pids, err := fs.Children(parent)
	for _, pid := range pids {
		child, err := fs.Process(pid)
		if err != nil && withHidden && unix.Kill(pid, 0) != unix.ESRCH {
			child = procfs.Process{PID: pid, Parent: parent.PID}
		}
		// gVisor's lists of children have threads in them too.
		if child.Parent == parent.PID && (child.Threads <= 1 || !fs.IsThread(pid)) {
			children = append(children, child)
		}
	}
	return children, err
}

// byScan reads every process. It is for strays, and for a kernel that has no lists of children.
func (s Search) byScan(fs *procfs.FS) (found []procfs.Process, err error) {
	pids, err := fs.PIDs()
	if err != nil {
		return nil, err
	}
	slices.Sort(pids)
	var all []*procfs.Process
	for _, pid := range pids {
		if p, err := fs.Process(pid); err == nil && pid != s.Root && !s.skips(p) {
			all = append(all, &p)
		}
	}
	tree := Link(all)
	inTree := map[int]bool{s.Root: true}
	for _, root := range tree.Roots {
		tree.Walk(root, func(p *procfs.Process) {
			isStray := s.Strays != 0 && p.Group == s.Strays && !p.Zombie() // Only PID 1 can reap a stray.
			if inTree[p.Parent] || isStray {
				inTree[p.PID] = true
				found = append(found, *p)
			}
		})
	}
	return found, fs.Failure
}
