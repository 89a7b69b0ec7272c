package proc

import (
	"slices"

	"initbox/internal/procfs"
)

// The kernel does not record where an orphan came from, and a daemon may shed its group, its session,
// its descriptors and its environment. It keeps its resource limits. So each hook is marked by an odd
// soft limit on file locks, which anyone may read and which Linux has not enforced since 2.4.25.
const (
	markBase = 1_000_000_000
	mostPIDs = 1 << 22
)

// HookMark returns the limit on locks that the initbox with this PID gives its hooks.
func HookMark(pid int) uint64 { return uint64(markBase + pid) }

// ComesFromHook reports whether p, a descendant of the init, or one of its ancestors shows a sign of a hook.
//
// The first sign is the mark. It is lost where PAM resets limits, as under su, and gVisor refuses to set
// it. So the second sign is to go back to a process that ran before the workload.
func (i Init) ComesFromHook(p procfs.Process) bool {
	for !i.cameEarlier(p) && !i.hasMark(p) {
		if p.Parent == i.PID {
			return false
		}
		parent, err := i.fs.Process(p.Parent)
		if err != nil || parent.Started > p.Started {
			return false
		}
		p = parent
	}
	return true
}

// hasMark reports whether p has the mark of any initbox. A mark that the init has too says nothing: such
// an init runs in a hook itself, and all its descendants inherit the mark.
func (i Init) hasMark(p procfs.Process) bool {
	limit := i.fs.LockLimit(p.PID)
	return limit > markBase && limit <= markBase+mostPIDs && limit != i.fs.LockLimit(i.PID)
}

// cameEarlier reports whether p ran before the workload, or shares a group or a session with such a
// process, and not with the init.
func (i Init) cameEarlier(p procfs.Process) bool {
	return slices.ContainsFunc(i.known.Earlier, func(earlier procfs.Process) bool {
		return Identify(p) == Identify(earlier) ||
			p.Group == earlier.Group && p.Group != i.Group ||
			p.Session == earlier.Session && p.Session != i.Session
	})
}
