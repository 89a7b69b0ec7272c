package measure

import (
	"cmp"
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
	// Root is the directory that has the node's /proc, /sys and /var/log.
	Root     string
	snapshot snapshot
	origins  *origin.Reader
}

// NewNode looks below root. The variable says where a process came from, or is "".
func NewNode(root, variable string) *Node {
	return &Node{root, snapshot{fs: &procfs.FS{Root: root}}, origin.NewReader(root, variable)}
}

// View is one look at a node.
type View struct {
	// Tasks and Limit are for the whole machine. Limit is 0 if it is unknown.
	Tasks, Limit int
	Containers   []Listed

	// Readable and Unreadable count processes. Where /proc does not even list some, Unreadable counts their tasks.
	Readable, Unreadable int
	// InView is how many tasks the Containers have.
	InView int
	// Partial says that the node has further tasks, in PID namespaces that are not in view.
	Partial bool
	// UnseenCgroups counts the cgroups whose directory is not in view, and UnnamedPods the pods without a log.
	UnseenCgroups, UnnamedPods int
}

// Listed is a container, or any other cgroup, with its names.
type Listed struct {
	ID, PodUID, Cgroup, Name string
	PodName
	Container
}

// row is the processes of one container or other cgroup, which become one Listed.
type row struct {
	// cgroup is the name that /proc gives, less any cgroups inside the container.
	cgroup string
	analysis
}

// Measure takes one look. The View is empty if /proc shows no live process.
func (n *Node) Measure() (View, error) {
	ownPID, _ := n.snapshot.fs.OwnPID() // The node's /proc may not show this process.
	if err := n.snapshot.take(ownPID); err != nil {
		return View{}, err
	}
	if len(n.snapshot.live) == 0 {
		return View{}, nil
	}
	rows, hierarchy := n.sortIntoRows()
	view := n.readNode()
	for _, r := range rows {
		name := hierarchy.Absolute(r.cgroup)
		identity := cgroup.Identify(name)
		place, visible := hierarchy.Cgroup(r.cgroup)
		if !visible {
			view.UnseenCgroups++
		}
		r.isContainer = identity.ID != "" || n.hasOwnNamespace(r)
		c := Listed{ID: identity.ID, PodUID: identity.PodUID, Cgroup: text.Printable(name), Container: n.measure(&r.analysis, place, view)}
		view.Containers = append(view.Containers, c)
		view.InView += c.Tasks
	}
	view.UnnamedPods = readNames(n.Root).apply(view.Containers)
	n.countUnseen(&view)
	return view, nil
}

// hasOwnNamespace reports whether a row's oldest process is PID 1 of a namespace other than the machine's.
func (n *Node) hasOwnNamespace(r *row) bool {
	if len(r.live) == 0 {
		return false
	}
	first := oldest(r.live).PID
	return n.snapshot.fs.InnerPID(first) == 1 && (first != 1 || !n.seesKernel())
}

// seesKernel reports whether the kernel's threads are in view. They are on a node, unless hidepid hides them.
func (n *Node) seesKernel() bool {
	p, _ := n.snapshot.find(2)
	return p.Name == "kthreadd"
}

func (n *Node) measure(a *analysis, place cgroup.Cgroup, node View) Container {
	c := a.count(0) // pids.current is of no use: it includes the cgroups below, which may have rows of their own.
	c.addLevels(place.Levels())
	if node.Limit > 0 {
		c.AddLimit(NodeLimit, node.Limit, node.Tasks)
	}
	c.Refused.Total, c.Refused.Known = place.Refused()
	c.Refused.New = c.Refused.Total
	c.Culprits = a.culprits(newOrigins(n.origins))
	return c
}

// sortIntoRows sorts the snapshot by container, or by cgroup outside any.
func (n *Node) sortIntoRows() ([]*row, cgroup.Hierarchy) {
	var rows []*row
	byName := map[string]*row{}
	byIdentity := map[string]*row{} // The cgroups inside one container share a row.
	byPID := make(map[int]*row, len(n.snapshot.live))
	var onV1 bool
	rowOf := func(pid int) *row {
		name, v1, err := cgroup.NameOf(n.snapshot.fs, pid)
		if err != nil && n.snapshot.gone(procfs.Process{PID: pid}) {
			return nil
		}
		onV1 = onV1 || v1
		if byName[name] == nil {
			identity := cgroup.Identify(name)
			key := cmp.Or(identity.ID, text.Printable(identity.Cgroup))
			if byIdentity[key] == nil {
				byIdentity[key] = &row{identity.Cgroup, analysis{snapshot: &n.snapshot, ages: agesFor(0)}}
				rows = append(rows, byIdentity[key])
			}
			byName[name] = byIdentity[key]
		}
		return byName[name]
	}
	for i, p := range n.snapshot.live {
		if r := rowOf(p.PID); r != nil {
			r.live = append(r.live, &n.snapshot.live[i])
			byPID[p.PID] = r
		}
	}
	// By now the zombies have had some of their time to be reaped.
	for _, p := range n.snapshot.lingering(slices.Clone(n.snapshot.zombies), 0) {
		r := byPID[p.Parent] // On cgroup v1 a zombie has left its cgroup, so it counts where its parent is.
		if r == nil {
			r = rowOf(p.PID)
		}
		if r != nil {
			r.addZombie(p)
		}
	}
	return rows, cgroup.OpenHierarchy(n.snapshot.fs, onV1, slices.Collect(maps.Keys(byName)))
}

// readNode returns the machine's tasks and limit. /proc/loadavg counts the tasks of every PID namespace.
func (n *Node) readNode() (node View) {
	fs := n.snapshot.fs
	load, _ := fs.ReadFile("/proc/loadavg") // 0.20 0.18 0.12 RUNNING/ALL 11206
	_, all, _ := strings.Cut(string(load), "/")
	all, _, _ = strings.Cut(all, " ")
	node.Tasks, _ = strconv.Atoi(all)
	counted := len(n.snapshot.zombies)
	for _, p := range n.snapshot.live {
		counted += p.Threads
	}
	node.Tasks = max(node.Tasks, counted)
	for _, file := range []string{"/proc/sys/kernel/pid_max", "/proc/sys/kernel/threads-max"} {
		limit, ok := fs.ReadNumber(file)
		if ok && (node.Limit == 0 || limit < node.Limit) {
			node.Limit = limit
		}
	}
	return node
}

// countUnseen records how much of the node the snapshot has missed.
func (n *Node) countUnseen(view *View) {
	view.Readable = len(n.snapshot.live) + len(n.snapshot.zombies)
	view.Unreadable = n.snapshot.denied
	// Every PID namespace has a PID 1, so a list without it means that hidepid=invisible hides processes.
	if !slices.Contains(n.snapshot.pids, 1) {
		view.Unreadable = max(view.Unreadable, view.Tasks-view.InView, 1)
	}
	view.Partial = view.Unreadable == 0 && !n.seesKernel() && view.InView < view.Tasks
}
