package proctree

import (
	"cmp"
	"slices"

	"initbox/internal/procfs"
)

// strays are the descendants that have gone to PID 1, on a kernel without subreapers.
type strays struct {
	// group, unless it is 0, is a process group that holds only descendants.
	group int
	// seen are the descendants that the last look found.
	seen map[Identity]bool
}

// FollowStrays is for a Root that cannot adopt orphans. From now on the tree also has the members of
// group, unless group is 0, and each process that an earlier look has found.
func (t *Tree) FollowStrays(group int) { t.strays = &strays{group: group} }

// addStrays appends the strays, and their descendants, to the processes that were found below Root.
func (t *Tree) addStrays(found []procfs.Process, spare func(procfs.Process) bool) []procfs.Process {
	var candidates []procfs.Process
	for _, siblings := range t.scanAll() {
		for _, p := range siblings {
			inGroup := t.strays.group != 0 && p.Group == t.strays.group
			// A zombie is left out, since only PID 1 can reap it.
			if !p.Zombie() && (inGroup || t.strays.seen[Identify(p)]) {
				candidates = append(candidates, p)
			}
		}
	}
	slices.SortFunc(candidates, func(a, b procfs.Process) int { return cmp.Or(a.Started-b.Started, a.PID-b.PID) })
	listed := map[Identity]bool{}
	for _, p := range found {
		listed[Identify(p)] = true
	}
	for _, stray := range candidates {
		if listed[Identify(stray)] || spare(stray) {
			continue
		}
		for _, p := range t.withDescendants([]procfs.Process{stray}, spare) {
			if !listed[Identify(p)] {
				listed[Identify(p)] = true
				found = append(found, p)
			}
		}
	}
	t.strays.seen = listed
	return found
}
