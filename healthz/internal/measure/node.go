package measure

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"initbox/healthz/internal/cgroup"
	"initbox/internal/origin"
	"initbox/internal/procfs"
	"initbox/internal/text"
)

// Node measures every container in view, again and again.
type Node struct {
	census  census
	origins *origin.Reader
}

// NewNode looks at the /proc, /sys and /var/log below root. The variable says where a process came from, or is "".
func NewNode(root, variable string) *Node {
	return &Node{census{fs: &procfs.FS{Root: root}}, origin.NewReader(root, variable)}
}

// View is one look at a node.
type View struct {
	// Tasks are those of the whole machine. Limit is 0 if it is unknown.
	Tasks, Limit int
	Containers   []Listed

	// Readable and Unreadable count processes. Where some are not even listed, Unreadable counts their tasks.
	Readable, Unreadable int
	// InView is how many tasks the Containers have. Partial says that the node has others, in PID namespaces that are not in view.
	InView  int
	Partial bool
	// UnseenCgroups have no directory in view, and UnnamedPods no log.
	UnseenCgroups, UnnamedPods int
}

// Listed is a container, or any other cgroup, with its names.
type Listed struct {
	ID, PodUID, Cgroup, Name string
	PodName
	Container
}

// ErrNoProcess says that /proc is an empty directory.
var ErrNoProcess = errors.New("no process is in view")

// row is the processes of one Listed.
type row struct {
	cgroup.Container
	survey
}

// Measure takes one look.
func (n *Node) Measure() (View, error) {
	ownPID, _ := n.census.fs.OwnPID() // The node's /proc may not show this process.
	if err := n.census.take(ownPID); err != nil {
		return View{}, err
	}
	if len(n.census.live) == 0 {
		return View{}, ErrNoProcess
	}
	rows, hierarchy := n.sortIntoRows()
	view := n.readNode()
	for _, r := range rows {
		name := hierarchy.Absolute(r.Cgroup)
		identity := cgroup.Identify(name)
		place, visible := hierarchy.Cgroup(r.Cgroup)
		if !visible {
			view.UnseenCgroups++
		}
		r.isContainer = identity.ID != "" || n.hasOwnNamespace(r)
		c := Listed{ID: identity.ID, PodUID: identity.PodUID, Cgroup: text.Printable(name), Container: n.measure(&r.survey, place, view)}
		view.Containers, view.InView = append(view.Containers, c), view.InView+c.Tasks
	}
	view.UnnamedPods = readNames(n.census.fs.Root).apply(view.Containers)
	n.addBlindness(&view)
	return view, nil
}

// hasOwnNamespace reports whether a row begins with a PID 1 that is not the machine's.
func (n *Node) hasOwnNamespace(r *row) bool {
	if len(r.live) == 0 {
		return false
	}
	first := oldest(r.live).PID
	return n.census.fs.InnerPID(first) == 1 && (first != 1 || !n.seesKernel())
}

// seesKernel is true on a node, unless hidepid hides the kernel's threads.
func (n *Node) seesKernel() bool {
	p, _ := n.census.find(2)
	return p.Name == "kthreadd"
}

func (n *Node) measure(s *survey, place cgroup.Cgroup, node View) Container {
	c := s.count(0) // The cgroup's own count has the cgroups below it too, which may have rows of their own.
	c.addLevels(place.Levels())
	if node.Limit > 0 {
		c.AddLimit(NodeLimit, node.Limit, node.Tasks)
	}
	c.Refused.Total, c.Refused.Known = place.Refused()
	c.Refused.New = c.Refused.Total
	c.Culprits = s.culprits(newOrigins(n.origins))
	return c
}

// sortIntoRows sorts the census by container, or by cgroup outside any.
func (n *Node) sortIntoRows() ([]*row, cgroup.Hierarchy) {
	var rows []*row
	byName, byIdentity, byPID := map[string]*row{}, map[string]*row{}, make(map[int]*row, len(n.census.live))
	var onV1 bool
	rowOf := func(pid int) *row {
		name, v1, err := cgroup.NameOf(n.census.fs, pid)
		if err != nil && n.census.gone(procfs.Process{PID: pid}) {
			return nil
		}
		onV1 = onV1 || v1
		if byName[name] == nil {
			identity := cgroup.Identify(name)
			key := cmp.Or(identity.ID, text.Printable(identity.Cgroup))
			if byIdentity[key] == nil {
				byIdentity[key] = &row{identity, survey{census: &n.census, ages: agesFor(0)}}
				rows = append(rows, byIdentity[key])
			}
			byName[name] = byIdentity[key]
		}
		return byName[name]
	}
	for i, p := range n.census.live {
		if r := rowOf(p.PID); r != nil {
			r.live, byPID[p.PID] = append(r.live, &n.census.live[i]), r
		}
	}
	// By now the zombies have had some of their time to be reaped.
	for _, p := range n.census.lingering(slices.Clone(n.census.zombies), 0) {
		r := byPID[p.Parent] // On cgroup v1 a zombie has left its own.
		if r == nil {
			r = rowOf(p.PID)
		}
		if r != nil {
			r.addZombie(p)
		}
	}
	return rows, cgroup.OpenHierarchy(n.census.fs, onV1, slices.Collect(maps.Keys(byName)))
}

// readNode asks the kernel, which counts the tasks of every namespace.
func (n *Node) readNode() (node View) {
	fs := n.census.fs
	load, _ := fs.ReadFile("/proc/loadavg") // 0.20 0.18 0.12 RUNNING/ALL 11206
	_, all, _ := strings.Cut(string(load), "/")
	all, _, _ = strings.Cut(all, " ")
	node.Tasks, _ = strconv.Atoi(all)
	counted := len(n.census.zombies)
	for _, p := range n.census.live {
		counted += p.Threads
	}
	node.Tasks = max(node.Tasks, counted)
	for _, file := range []string{"/proc/sys/kernel/pid_max", "/proc/sys/kernel/threads-max"} {
		if limit, ok := fs.ReadNumber(file); ok && (node.Limit == 0 || limit < node.Limit) {
			node.Limit = limit
		}
	}
	return node
}

// addBlindness says how much of the node the census has missed.
func (n *Node) addBlindness(view *View) {
	view.Readable, view.Unreadable = len(n.census.live)+len(n.census.zombies), n.census.denied
	// Every PID namespace has a PID 1, so only hidepid=invisible leaves that out of the list.
	if !slices.Contains(n.census.pids, 1) {
		view.Unreadable = max(view.Unreadable, view.Tasks-view.InView, 1)
	}
	view.Partial = view.Unreadable == 0 && !n.seesKernel() && view.InView < view.Tasks
}
