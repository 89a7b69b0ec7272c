package measure

import (
	"maps"
	"slices"

	"initbox/internal/procfs"
	"initbox/internal/text"
)

// wrapName stands for the front of each "initbox wrap", whatever the binary is called.
const wrapName = "initbox wrap"

// variousNames is the name of a group whose processes have none in common.
const variousNames = "(variously named)"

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
// alone of its name is taken for a server: it holds only its threads, and its children are tops in turn.
func (s *survey) addGroups(siblings []*procfs.Process, at place) {
	// Below so many servers, a process is a link in a chain, as from a script that calls itself.
	const deepestServer = 8
	// So many orphans are a leak, whatever they are called.
	const mostWantedOrphans = 15
	newGroup := func(name string, tops []*procfs.Process) group {
		return group{Holder{Kind: Threads, Share: Share{Name: name}, PID: tops[0].PID, Init: s.adopter}, tops, at.orphan}
	}
	var servers []*procfs.Process
	for _, tops := range s.byName(slices.DeleteFunc(slices.Clone(siblings), s.ages.isYoung)) {
		if len(tops) == 1 && at.depth < deepestServer {
			servers = append(servers, tops[0])
		} else {
			s.groups = append(s.groups, s.withTrees(newGroup(s.nameOf(tops[0]), tops), at))
		}
	}
	if at.kind == Orphans && len(servers) > mostWantedOrphans {
		s.groups = append(s.groups, s.withTrees(newGroup(variousNames, servers), at))
		return
	}
	for i, p := range servers {
		g := newGroup(text.Printable(p.Name), servers[i:i+1])
		g.Trees, g.Processes, g.Tasks = 1, 1, p.Threads
		if at.kind == Orphans {
			g.orphan = p
		}
		s.groups = append(s.groups, g)
		s.addGroups(s.children[p.PID], place{parent: p, kind: Jobs, since: p.Started, depth: at.depth + 1, orphan: g.orphan})
	}
}

// withTrees returns g with the kind, the size and the evidence of its trees.
func (s *survey) withTrees(g group, at place) group {
	switch g.Kind = at.kind; {
	case at.kind != Jobs:
	case g.Name == wrapName:
		g.Kind = WrapRuns
	case at.parent != nil && at.parent.Name == g.tops[0].Name:
		g.Kind = Workers
	}
	for _, top := range g.tops {
		before := g.Tasks
		s.addTree(&g.Share, top, s.ages.counts)
		// A server replaces its workers as it goes, so a late start is no evidence against one.
		isWorker := g.Kind == Workers || top.OnlyForked
		// Outside containers, late children are the rule: shells, sessions, a runtime's shims.
		cameLate := s.isContainer && top.Started-at.since > s.ages.patience
		if g.Kind == Orphans || cameLate && s.ages.hasStayed(top) && !isWorker {
			g.Leaked += g.Tasks - before
		}
	}
	return g
}

func anyAge(*procfs.Process) bool { return true }

func (s *survey) addTree(to *Share, top *procfs.Process, counts func(*procfs.Process) bool) {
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

// byName returns the processes of each name, in the order of the names.
func (s *survey) byName(processes []*procfs.Process) (sorted [][]*procfs.Process) {
	groups := map[string][]*procfs.Process{}
	for _, p := range processes {
		name := s.nameOf(p)
		groups[name] = append(groups[name], p)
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
		s.addTree(&shares[index[key]], top, counts)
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
	if g.Kind == Jobs {
		g.Parent.Role = s.roleOf(g.tops[0].Parent)
	}
	g.ByOrigin = few(slices.DeleteFunc(s.shares(g.tops, origins, s.ages.counts), func(share Share) bool { return share.Origin == "" }))
	return g.Holder
}
