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

// group is a Holder that does not know its origins yet.
type group struct {
	Holder
	tops   []*procfs.Process
	orphan *procfs.Process
}

// place is where in the container some siblings are.
type place struct {
	// parent is nil for the roots and the orphans.
	parent *procfs.Process
	kind   Kind
	// since is the start of the parent, or else of the container.
	since int
	// depth is how many servers are above them.
	depth int
	// orphan is the one that they are below, if any.
	orphan *procfs.Process
}

// link fills in the roots and the children.
func (s *survey) link() {
	s.children = map[int][]*procfs.Process{}
	for _, p := range s.live {
		if _, inside := slices.BinarySearchFunc(s.live, p.Parent, func(p *procfs.Process, pid int) int { return p.PID - pid }); inside {
			s.children[p.Parent] = append(s.children[p.Parent], p)
		} else {
			s.roots = append(s.roots, p)
		}
	}
}

// findGroups divides up the live processes that count.
func (s *survey) findGroups() {
	if len(s.roots) == 0 {
		return
	}
	outside := place{kind: Jobs, since: oldest(s.roots).Started}
	if s.isContainer {
		outside.kind = Execs
	}
	s.addGroups(s.roots, outside)
	s.addGroups(s.orphans, place{kind: Orphans})
}

// addGroups counts each tree under the process at its top. A leak repeats itself, so a process that is
// alone of its name is taken for a server, and children with a server's name for its workers.
func (s *survey) addGroups(siblings []*procfs.Process, at place) {
	// Below so many servers, a process is a link in a chain, as from a script that calls itself.
	const deepestServer = 8
	var alone []*procfs.Process
	for _, tops := range s.byName(slices.DeleteFunc(slices.Clone(siblings), s.ages.isYoung)) {
		switch name := s.nameOf(tops[0]); {
		case at.depth >= deepestServer:
			s.addTrees(name, tops, at)
		case len(tops) == 1:
			alone = append(alone, tops[0])
		case at.parent != nil && name == text.Printable(at.parent.Name):
			s.addServers(Workers, tops, at)
		default:
			s.addTrees(name, tops, at)
		}
	}
	alone = s.addVarious(alone, at)
	for i, p := range alone {
		if at.kind == Orphans {
			at.orphan = p
		}
		s.addServers(Threads, alone[i:i+1], at)
	}
}

// addVarious makes one group of a crowd in which each process has a name of its own, and returns the rest.
// A child that has children or many threads may well be a server, and so is no part of a crowd.
func (s *survey) addVarious(alone []*procfs.Process, at place) (rest []*procfs.Process) {
	const crowdSize = 16
	var crowd []*procfs.Process
	for _, p := range alone {
		isSmall := len(s.children[p.PID]) == 0 && p.Threads <= UsualThreads && !slices.Contains(s.mains, p)
		if at.kind == Orphans || isSmall && s.isContainer {
			crowd = append(crowd, p)
		} else {
			rest = append(rest, p)
		}
	}
	if len(crowd) < crowdSize {
		return alone
	}
	s.addTrees(VariousNames, crowd, at)
	return rest
}

func (s *survey) newGroup(kind Kind, name string, tops []*procfs.Process, at place) group {
	return group{Holder{Kind: kind, Share: Share{Name: name}, PID: tops[0].PID, Init: s.adopter}, tops, at.orphan}
}

// addServers adds processes of one name that hold only their own threads. Their children are tops in turn.
func (s *survey) addServers(kind Kind, servers []*procfs.Process, at place) {
	g := s.newGroup(kind, text.Printable(servers[0].Name), servers, at)
	var children []*procfs.Process
	for _, p := range servers {
		g.Trees, g.Processes, g.Tasks = g.Trees+1, g.Processes+1, g.Tasks+p.Threads
		children = append(children, s.children[p.PID]...)
	}
	s.groups = append(s.groups, g)
	s.addGroups(children, place{parent: servers[0], kind: Jobs, since: oldest(servers).Started, depth: at.depth + 1, orphan: at.orphan})
}

// addTrees adds processes with all that is below them, and tells how much of that is evidence.
func (s *survey) addTrees(name string, tops []*procfs.Process, at place) {
	g := s.newGroup(at.kind, name, tops, at)
	if at.kind == Jobs && name == wrapName {
		g.Kind = WrapRuns
	}
	// Outside containers, late children are the rule: shells, sessions, a runtime's shims. So they are
	// under a supervisor, whose services each have a name of their own.
	mayBeJobs := s.isContainer && name != VariousNames
	for _, top := range tops {
		s.addTree(&g.Size, top, s.ages.counts)
		cameLate := mayBeJobs && top.Started-at.since > s.ages.patience
		// A child that has run no other program may be a worker with a title of its own, which its server replaces as it goes.
		if g.Kind == Orphans || cameLate && s.ages.hasStayed(top) && !top.OnlyForked {
			s.addTree(&g.Leaked, top, s.ages.counts)
		}
	}
	s.groups = append(s.groups, g)
}

func anyAge(*procfs.Process) bool { return true }

func (s *survey) addTree(to *Size, top *procfs.Process, counts func(*procfs.Process) bool) {
	to.Trees++
	s.walk(top, func(p *procfs.Process) {
		if counts(p) {
			to.Processes, to.Tasks = to.Processes+1, to.Tasks+p.Threads
		}
	})
}

// walk visits a process and its descendants, but for the orphans that they have adopted.
func (s *survey) walk(top *procfs.Process, visit func(*procfs.Process)) {
	visit(top)
	for _, child := range s.children[top.PID] {
		s.walk(child, visit)
	}
}

func (s *survey) nameOf(p *procfs.Process) string {
	if s.isWrap(p) {
		return wrapName
	}
	return text.Printable(p.Name)
}

// byName returns the processes of each name, in the order of the names. A main process stands alone,
// though an exec probe or a hook's daemon may be the same program.
func (s *survey) byName(processes []*procfs.Process) (sorted [][]*procfs.Process) {
	groups := map[string][]*procfs.Process{}
	for _, p := range processes {
		if name := s.nameOf(p); slices.Contains(s.mains, p) {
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

// shares adds up trees by the name and the origin of their tops. The largest is first.
func (s *survey) shares(tops []*procfs.Process, origins *origins, counts func(*procfs.Process) bool) (shares []Share) {
	index := map[Share]int{}
	for _, top := range tops {
		key := Share{Name: s.nameOf(top), Origin: origins.of(top)}
		if _, seen := index[key]; !seen {
			index[key], shares = len(shares), append(shares, key)
		}
		s.addTree(&shares[index[key]].Size, top, counts)
	}
	sortLargestFirst(shares, func(share *Share) int { return share.Tasks })
	return shares
}

// holderOf adds what takes further reads.
func (s *survey) holderOf(g group, origins *origins) Holder {
	if g.orphan != nil {
		g.Orphan = new(origins.name(g.orphan))
	}
	if g.Kind == Threads {
		g.Origin = origins.of(g.tops[0])
		if g.Origin != "" {
			g.ByOrigin = []Share{g.Share}
		}
		return g.Holder
	}
	if g.Kind == Workers { // They come from their server, wherever that came from.
		return g.Holder
	}
	if g.Kind == Jobs {
		g.Parent.Role = s.roleOf(g.tops[0].Parent)
	}
	g.ByOrigin = few(slices.DeleteFunc(s.shares(g.tops, origins, s.ages.counts), func(share Share) bool { return share.Origin == "" }))
	return g.Holder
}
