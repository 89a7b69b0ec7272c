package measure

import (
	"maps"
	"slices"

	"initbox/internal/procfs"
	"initbox/internal/text"
)

// wrapName stands for the front of each "initbox wrap", whatever the binary is called.
const wrapName = "initbox wrap"

// VariousNames is the name of a group whose processes have none in common.
const VariousNames = "(variously named)"

// UsualThreads is how many threads a process may have without a reason, since any runtime has some.
const UsualThreads = 16

// group is a Group whose origins have not been read yet. tops are the processes at the top of its trees.
type group struct {
	Group
	tops   []*procfs.Process
	orphan *procfs.Process
}

// position is where some siblings are in the container's tree of processes.
type position struct {
	// parent is nil for the roots and the orphans.
	parent *procfs.Process
	// kind is given to a group of the siblings that are no servers.
	kind Kind
	// since is the start time of the parent, or else of the container.
	since int
	// depth is how many servers are above the siblings.
	depth int
	// orphan is the orphan that the siblings descend from, if any.
	orphan *procfs.Process
}

// findGroups divides up the live processes that count.
func (a *analysis) findGroups() {
	if len(a.tree.Roots) == 0 {
		return
	}
	outside := position{kind: Jobs, since: oldest(a.tree.Roots).Started}
	if a.isContainer {
		outside.kind = Execs
	}
	a.addGroups(a.tree.Roots, outside)
	a.addGroups(a.orphans, position{kind: Orphans})
}

// addGroups groups siblings by name. A leak repeats itself, so siblings that share a name are one group,
// with all their descendants. A process whose name no sibling has is taken for a server, and children with
// their parent's name for its workers. The children of servers and workers are grouped in the same way.
func (a *analysis) addGroups(siblings []*procfs.Process, at position) {
	// A process with this many servers above it is no server, but part of a chain, as from a script that calls itself.
	const deepestServer = 8
	var alone []*procfs.Process
	for _, tops := range a.byName(slices.DeleteFunc(slices.Clone(siblings), a.ages.isYoung)) {
		name := a.nameOf(tops[0])
		switch {
		case at.depth >= deepestServer:
			a.addTrees(name, tops, at)
		case len(tops) == 1:
			alone = append(alone, tops[0])
		case at.parent != nil && name == text.Printable(at.parent.Name):
			a.addServers(Workers, tops, at)
		default:
			a.addTrees(name, tops, at)
		}
	}
	alone = a.addVarious(alone, at)
	for i, p := range alone {
		if at.kind == Orphans {
			at.orphan = p
		}
		a.addServers(Threads, alone[i:i+1], at)
	}
}

// addVarious makes one group of siblings that each have a name of their own, if there are many, and returns
// the siblings that it has left out. A child with children or many threads may be a server, and is left out.
func (a *analysis) addVarious(alone []*procfs.Process, at position) (rest []*procfs.Process) {
	const smallestGroup = 16
	var various []*procfs.Process
	for _, p := range alone {
		isSmall := len(a.tree.Children[p.PID]) == 0 && p.Threads <= UsualThreads && !slices.Contains(a.mains, p)
		if at.kind == Orphans || (isSmall && a.isContainer) {
			various = append(various, p)
		} else {
			rest = append(rest, p)
		}
	}
	if len(various) < smallestGroup {
		return alone
	}
	a.addTrees(VariousNames, various, at)
	return rest
}

func (a *analysis) newGroup(kind Kind, name string, tops []*procfs.Process, at position) group {
	return group{Group{Kind: kind, Name: name, Trees: len(tops), PID: tops[0].PID}, tops, at.orphan}
}

// addServers adds a group of servers or workers, which holds only their own threads. Their children get
// groups of their own.
func (a *analysis) addServers(kind Kind, servers []*procfs.Process, at position) {
	g := a.newGroup(kind, text.Printable(servers[0].Name), servers, at)
	var children []*procfs.Process
	for _, p := range servers {
		g.Processes++
		g.Tasks += p.Threads
		children = append(children, a.tree.Children[p.PID]...)
	}
	a.groups = append(a.groups, g)
	a.addGroups(children, position{parent: servers[0], kind: Jobs, since: oldest(servers).Started, depth: at.depth + 1, orphan: at.orphan})
}

// addTrees adds a group of processes with all their descendants, and works out how much of it is evidence of a leak.
func (a *analysis) addTrees(name string, tops []*procfs.Process, at position) {
	g := a.newGroup(at.kind, name, tops, at)
	if at.kind == Jobs && name == wrapName {
		g.Kind = WrapRuns
	}
	// Children that start late and stay are normal outside containers: shells, sessions, a runtime's shims.
	// They are also normal under a supervisor, whose services each have a name of their own.
	mayBeJobs := a.isContainer && name != VariousNames
	for _, top := range tops {
		processes, tasks := a.sizeOfTree(top, a.ages.counts)
		g.Processes += processes
		g.Tasks += tasks
		cameLate := mayBeJobs && top.Started-at.since > a.ages.oldAge
		// A child that has run no other program may be a worker with a title of its own, which its server replaces as it goes.
		isStuckJob := cameLate && a.ages.hasStayed(top) && !top.OnlyForked
		switch {
		case g.Kind == Orphans:
			g.Leaked += tasks
			a.orphaned += processes
		case isStuckJob:
			g.Leaked += tasks
			a.stayed += processes
		}
	}
	a.groups = append(a.groups, g)
}

func anyAge(*procfs.Process) bool { return true }

// sizeOfTree measures the tree below top. It leaves out the processes for which counts is false.
func (a *analysis) sizeOfTree(top *procfs.Process, counts func(*procfs.Process) bool) (processes, tasks int) {
	a.tree.Walk(top, func(p *procfs.Process) {
		if counts(p) {
			processes++
			tasks += p.Threads
		}
	})
	return processes, tasks
}

func (a *analysis) nameOf(p *procfs.Process) string {
	if a.isWrap(p) {
		return wrapName
	}
	return text.Printable(p.Name)
}

// byName returns the processes of each name, in the order of the names. Each main process comes first,
// in a list of its own, since an exec probe or a hook's daemon may be the same program.
func (a *analysis) byName(processes []*procfs.Process) (sorted [][]*procfs.Process) {
	groups := map[string][]*procfs.Process{}
	for _, p := range processes {
		name := a.nameOf(p)
		if slices.Contains(a.mains, p) {
			sorted = append(sorted, []*procfs.Process{p})
		} else {
			groups[name] = append(groups[name], p)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		sorted = append(sorted, groups[name])
	}
	return sorted
}

// sumTrees adds up trees by the name and the origin of their tops. The largest sum is first.
func (a *analysis) sumTrees(tops []*procfs.Process, origins *origins, counts func(*procfs.Process) bool) (sums []Trees) {
	index := map[Trees]int{}
	for _, top := range tops {
		key := Trees{Name: a.nameOf(top), Origin: origins.of(top)}
		if _, seen := index[key]; !seen {
			index[key] = len(sums)
			sums = append(sums, key)
		}
		_, tasks := a.sizeOfTree(top, counts)
		sums[index[key]].Count++
		sums[index[key]].Tasks += tasks
	}
	return LargestFirst(sums, func(sum Trees) int { return sum.Tasks })
}

// complete adds to a group its origins and its parent's role, which take further reads of /proc.
func (a *analysis) complete(g group, origins *origins) Group {
	if g.orphan != nil {
		g.Orphan = new(origins.name(g.orphan))
	}
	switch g.Kind {
	case Threads:
		g.Origins = []Trees{{Name: g.Name, Origin: origins.of(g.tops[0]), Count: 1, Tasks: g.Tasks}}
	case Workers: // A worker's origin is only that of its server, and so explains nothing.
	case Jobs:
		g.Parent.Role = a.roleOf(g.tops[0].Parent)
		g.FromHook = a.comesFromHook(g.tops[0])
		fallthrough
	default:
		g.Origins = a.sumTrees(g.tops, origins, a.ages.counts)
	}
	g.Origins = Few(slices.DeleteFunc(g.Origins, func(trees Trees) bool { return trees.Origin == "" }))
	return g.Group
}
