package measure

import (
	"slices"

	"initbox/internal/proc"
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

// isWrap recognizes the front of an "initbox wrap". Neither it nor its child, the keeper, is the container's init.
func (a *analysis) isWrap(p *procfs.Process) bool {
	return slices.ContainsFunc(a.tree.Children[p.PID], func(child *procfs.Process) bool { return child.Name == proc.KeeperName })
}

func (a *analysis) roleOf(pid int) Role {
	p, visible := a.snapshot.find(pid)
	var isInit, isInitbox bool
	if visible {
		isInit, isInitbox = proc.RecognizeInit(a.snapshot.fs, p)
	}
	switch {
	case p.Name == proc.KeeperName, a.isWrap(&p):
		return Ordinary
	case isInitbox:
		return OurInit
	case visible && a.isOurOwnInit(pid): // A watchdog knows itself, even in a copy that is called tini.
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
	if len(a.tree.Roots) == 0 {
		return
	}
	first := oldest(a.tree.Roots)
	a.mains = append(a.mains, first)
	if a.isContainer { // In a pod that shares its PID namespace, the orphans go to another container's process.
		roles := map[int]Role{0: Ordinary}
		a.tree.Roots = a.takeOrphans(a.tree.Roots, func(p *procfs.Process) bool {
			if _, known := roles[p.Parent]; !known {
				roles[p.Parent] = a.roleOf(p.Parent)
			}
			return p != first && roles[p.Parent] != Ordinary
		})
	}
	a.findOrphansBelow(a.tree.Roots)
}

// findOrphansBelow looks for orphans among the children of each process whose name no sibling has. It goes
// on downwards, since one init may run below another.
func (a *analysis) findOrphansBelow(siblings []*procfs.Process) {
	for _, namesakes := range a.byName(siblings) {
		parent := namesakes[0]
		children := a.tree.Children[parent.PID]
		if len(namesakes) > 1 || len(children) == 0 {
			continue
		}
		role := a.roleOf(parent.PID)
		switch {
		case role == Ordinary:
		case role == FirstProcess, proc.IsSupervisor(parent.Name):
			children = a.takeOrphans(children, func(p *procfs.Process) bool { return a.hasDetached(p, parent) })
		default:
			init := a.asInit(parent)
			workload := init.Workload(children)
			a.mains, a.inits = append(a.mains, workload), append(a.inits, init)
			children = a.takeOrphans(children, func(p *procfs.Process) bool {
				return proc.CompareStarts(workload, p) < 0 && !isTrialOf(parent, p) && !init.ComesFromHook(*p)
			})
		}
		a.tree.Children[parent.PID] = children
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

func (a *analysis) isOurOwnInit(pid int) bool { return a.weAreInit && pid == a.snapshot.ownPID }

// asInit adds what the init has told its watchdog. The init's PIDs mean nothing in another namespace's /proc.
func (a *analysis) asInit(p *procfs.Process) proc.Init {
	if a.isOurOwnInit(p.PID) && a.snapshot.nativePIDs {
		return proc.NewInit(a.snapshot.fs, *p, a.known)
	}
	return proc.NewInit(a.snapshot.fs, *p, proc.Known{})
}

// isTrialOf recognizes a child that a watchdog has made to try for a PID, in the instant before it exits.
func isTrialOf(init, p *procfs.Process) bool {
	return p.OnlyForked && p.Name == init.Name && p.Group == init.Group
}

func (a *analysis) comesFromHook(p *procfs.Process) bool {
	return slices.ContainsFunc(a.inits, func(init proc.Init) bool { return init.ComesFromHook(*p) })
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

func oldest(processes []*procfs.Process) *procfs.Process {
	return slices.MinFunc(processes, proc.CompareStarts)
}
