package measure

import (
	"slices"

	"initbox/internal/inits"
	"initbox/internal/procfs"
)

// Role is what a process does about orphans.
type Role int

const (
	// Ordinary gets none.
	Ordinary Role = iota
	// FirstProcess is PID 1 of its namespace, and so gets them all, but is no init that we know.
	FirstProcess
	// AnInit reaps them.
	AnInit
	// OurInit can also end them.
	OurInit
)

// Each "initbox wrap" is a front and its child, the keeper. Neither is the container's init.
const keeperName = "initbox-keeper"

func (s *survey) isWrap(p *procfs.Process) bool {
	return slices.ContainsFunc(s.children[p.PID], func(child *procfs.Process) bool { return child.Name == keeperName })
}

func (s *survey) roleOf(pid int) Role {
	p, visible := s.census.find(pid)
	var isInit, isInitbox bool
	if visible {
		isInit, isInitbox = inits.Recognize(s.census.fs, p)
	}
	switch {
	case p.Name == keeperName, s.isWrap(&p):
		return Ordinary
	case isInitbox, s.weAreInit && visible && pid == s.census.ownPID: // A watchdog knows itself, even in a copy that is called tini.
		return OurInit
	case isInit:
		return AnInit
	case pid == 1 || visible && s.census.fs.InnerPID(pid) == 1:
		return FirstProcess
	}
	return Ordinary
}

// findOrphans moves the orphans from among the roots and the children to a list of their own.
//
// The kernel does not record that a process was adopted. So each rule here takes a process for an
// orphan only if its parent is unlikely to have started it.
func (s *survey) findOrphans() {
	if len(s.roots) == 0 {
		return
	}
	first := oldest(s.roots)
	s.mains = append(s.mains, first)
	if s.isContainer { // In a pod that shares its PID namespace, the orphans go to another container's process.
		roles := map[int]Role{0: Ordinary}
		s.roots = s.takeOrphans(s.roots, func(p *procfs.Process) bool {
			if _, known := roles[p.Parent]; !known {
				roles[p.Parent] = s.roleOf(p.Parent)
			}
			return p != first && roles[p.Parent] != Ordinary
		})
	}
	s.findOrphansBelow(s.roots)
}

// findOrphansBelow follows the processes that are alone of their name, since an init may run behind another.
func (s *survey) findOrphansBelow(siblings []*procfs.Process) {
	for _, namesakes := range s.byName(siblings) {
		parent := namesakes[0]
		children := s.children[parent.PID]
		if len(namesakes) > 1 || len(children) == 0 {
			continue
		}
		role := s.roleOf(parent.PID)
		switch {
		case role == Ordinary:
		case role == FirstProcess, inits.IsSupervisor(parent.Name):
			children = s.takeOrphans(children, func(p *procfs.Process) bool { return s.hasDetached(p, parent) })
		default:
			workload := s.workloadOf(parent)
			s.mains = append(s.mains, workload)
			children = s.takeOrphans(children, func(p *procfs.Process) bool { return startedBefore(workload, p) && !isTrialOf(parent, p) })
		}
		s.children[parent.PID], s.adopter = children, max(s.adopter, role)
		s.findOrphansBelow(children)
	}
}

// takeOrphans returns the processes that are none.
func (s *survey) takeOrphans(processes []*procfs.Process, isOrphan func(*procfs.Process) bool) (rest []*procfs.Process) {
	for _, p := range processes {
		if isOrphan(p) {
			s.orphans = append(s.orphans, p)
		} else {
			rest = append(rest, p)
		}
	}
	return rest
}

// workloadOf returns the child that an init has started. Older children are wanted too: they come
// from hooks, or from the script that became the init. The workload is a new program with a process
// group of its own, mostly in the init's session. A daemon has only forked, or has left that session.
func (s *survey) workloadOf(init *procfs.Process) *procfs.Process {
	children := slices.Clone(s.children[init.PID])
	sortLargestFirst(children, func(p **procfs.Process) int { return -(*p).Started })
	for _, sameSession := range []bool{true, false} {
		for _, p := range children {
			if !p.OnlyForked && p.Group == p.PID && (p.Session == init.Session) == sameSession && !s.comesFromHook(p, init) {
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

// comesFromHook allows for an init that runs in a hook itself, and has passed that mark on to all.
func (s *survey) comesFromHook(p, init *procfs.Process) bool {
	limit := s.census.fs.LockLimit(p.PID)
	return inits.IsHookMark(limit) && limit != s.census.fs.LockLimit(init.PID)
}

// hasDetached tells the orphans of a parent that starts many children itself. Those stay in its process
// group, or lead one of their own, or join a sibling's. A daemon makes a session without an exec.
func (s *survey) hasDetached(p, parent *procfs.Process) bool {
	switch {
	case p.Name == parent.Name, p.Group == parent.Group:
		return false
	case p.Group == p.PID:
		return p.Session == p.PID && p.OnlyForked
	}
	_, hasLeader := s.census.find(p.Group)
	return !hasLeader
}

func startedBefore(a, b *procfs.Process) bool {
	return a.Started < b.Started || a.Started == b.Started && a.PID < b.PID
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
