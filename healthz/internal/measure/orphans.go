package measure

import (
	"slices"

	"initbox/internal/inits"
	"initbox/internal/procfs"
)

// Role is what a process does about orphans.
type Role int

const (
	// Ordinary adopts no orphans.
	Ordinary Role = iota
	// FirstProcess is PID 1 of its namespace, and so adopts all orphans, but is no init that we know.
	FirstProcess
	// AnInit adopts and reaps orphans.
	AnInit
	// OurInit is initbox, which can also end orphans.
	OurInit
)

// Each "initbox wrap" is a front and its child, the keeper. Neither is the container's init.
const keeperName = "initbox-keeper"

func (a *analysis) isWrap(p *procfs.Process) bool {
	return slices.ContainsFunc(a.children[p.PID], func(child *procfs.Process) bool { return child.Name == keeperName })
}

func (a *analysis) roleOf(pid int) Role {
	p, visible := a.snapshot.find(pid)
	var isInit, isInitbox bool
	if visible {
		isInit, isInitbox = inits.Recognize(a.snapshot.fs, p)
	}
	switch {
	case p.Name == keeperName, a.isWrap(&p):
		return Ordinary
	case isInitbox:
		return OurInit
	case a.weAreInit && visible && pid == a.snapshot.ownPID: // A watchdog knows itself, even in a copy that is called tini.
		return OurInit
	case isInit:
		return AnInit
	case pid == 1, visible && a.snapshot.fs.InnerPID(pid) == 1:
		return FirstProcess
	}
	return Ordinary
}

// findOrphans moves the orphans from among the roots and the children to a list of their own.
//
// The kernel does not record that a process was adopted. So each rule here takes a process for an
// orphan only if its parent is unlikely to have started it.
func (a *analysis) findOrphans() {
	if len(a.roots) == 0 {
		return
	}
	first := oldest(a.roots)
	a.mains = append(a.mains, first)
	if a.isContainer { // In a pod that shares its PID namespace, the orphans go to another container's process.
		roles := map[int]Role{0: Ordinary}
		a.roots = a.takeOrphans(a.roots, func(p *procfs.Process) bool {
			if _, known := roles[p.Parent]; !known {
				roles[p.Parent] = a.roleOf(p.Parent)
			}
			return p != first && roles[p.Parent] != Ordinary
		})
	}
	a.findOrphansBelow(a.roots)
}

// findOrphansBelow looks for orphans among the children of each process whose name no sibling has. It goes
// on downwards, since one init may run below another.
func (a *analysis) findOrphansBelow(siblings []*procfs.Process) {
	for _, namesakes := range a.byName(siblings) {
		parent := namesakes[0]
		children := a.children[parent.PID]
		if len(namesakes) > 1 || len(children) == 0 {
			continue
		}
		role := a.roleOf(parent.PID)
		switch {
		case role == Ordinary:
		case role == FirstProcess, inits.IsSupervisor(parent.Name):
			children = a.takeOrphans(children, func(p *procfs.Process) bool { return a.hasDetached(p, parent) })
		default:
			workload := a.workloadOf(parent)
			a.mains = append(a.mains, workload)
			children = a.takeOrphans(children, func(p *procfs.Process) bool { return startedBefore(workload, p) && !isTrialOf(parent, p) })
		}
		a.children[parent.PID] = children
		a.adopter = max(a.adopter, role)
		a.findOrphansBelow(children)
	}
}

// takeOrphans adds the orphans among processes to a.orphans, and returns the other processes.
func (a *analysis) takeOrphans(processes []*procfs.Process, isOrphan func(*procfs.Process) bool) (rest []*procfs.Process) {
	for _, p := range processes {
		if isOrphan(p) {
			a.orphans = append(a.orphans, p)
		} else {
			rest = append(rest, p)
		}
	}
	return rest
}

// workloadOf returns the child that an init has started. Older children are wanted too: they come
// from hooks, or from the script that became the init. The workload is a new program with a process
// group of its own, mostly in the init's session. A daemon has only forked, or has left the init's session.
func (a *analysis) workloadOf(init *procfs.Process) *procfs.Process {
	children := slices.Clone(a.children[init.PID])
	sortLargestFirst(children, func(p **procfs.Process) int { return -(*p).Started }) // The oldest comes first.
	for _, sameSession := range []bool{true, false} {
		for _, p := range children {
			isNewProgramInOwnGroup := !p.OnlyForked && p.Group == p.PID
			inInitsSession := p.Session == init.Session
			if isNewProgramInOwnGroup && inInitsSession == sameSession && !a.comesFromHook(p, init) {
				return p
			}
		}
	}
	return children[0]
}

// isTrialOf recognizes a child that a watchdog has made to try for a PID, in the instant before it exits.
func isTrialOf(init, p *procfs.Process) bool {
	return p.OnlyForked && p.Name == init.Name && p.Group == init.Group
}

// comesFromHook reports whether p has the mark of a hook's processes, which is a limit on file locks. A mark
// that the init has too says nothing: such an init runs in a hook itself, and all its children inherit the mark.
func (a *analysis) comesFromHook(p, init *procfs.Process) bool {
	limit := a.snapshot.fs.LockLimit(p.PID)
	return inits.IsHookMark(limit) && limit != a.snapshot.fs.LockLimit(init.PID)
}

// hasDetached reports whether p is an orphan, under a parent that also starts many children itself. The parent's
// own children stay in its process group, lead a group of their own, or join a sibling's. An orphan has made
// a session without an exec, as a daemon does, or is in a group whose leader has gone.
func (a *analysis) hasDetached(p, parent *procfs.Process) bool {
	switch {
	case p.Name == parent.Name, p.Group == parent.Group:
		return false
	case p.Group == p.PID:
		return p.Session == p.PID && p.OnlyForked
	}
	_, hasLeader := a.snapshot.find(p.Group)
	return !hasLeader
}

func startedBefore(a, b *procfs.Process) bool {
	if a.Started != b.Started {
		return a.Started < b.Started
	}
	return a.PID < b.PID
}

func oldest(processes []*procfs.Process) *procfs.Process {
	found := processes[0]
	for _, p := range processes {
		if startedBefore(p, found) {
			found = p
		}
	}
	return found
}
