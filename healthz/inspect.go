package healthz

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sort"
	"strconv"
	"strings"

	"initbox/healthz/internal/cgroup"
	"initbox/internal/procfs"
	"initbox/internal/text"
	"initbox/internal/threads"
)

// Inspection is a look at every process in view. Its JSON form is the output of "initbox inspect --json".
type Inspection struct {
	Node Node `json:"node"`
	// Containers has the worst first.
	Containers []Container `json:"containers"`
	// Notes say what could not be read.
	Notes []string `json:"notes,omitempty"`
}

// Node is the whole machine, whatever part of it is in view.
type Node struct {
	Tasks int `json:"tasks"`
	// Limit is the lower of kernel.pid_max and kernel.threads-max.
	Limit *int `json:"limit"`
}

// Container is one, or any other cgroup. A name that is not known is empty.
type Container struct {
	ID        string `json:"id"`
	PodUID    string `json:"pod_uid"`
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Name      string `json:"container"`
	Cgroup    string `json:"cgroup"`
	Tasks     int    `json:"tasks"`
	Zombies   int    `json:"zombies"`
	// Limit is that of its cgroup or an ancestor, whichever leaves the fewest PIDs. Usage is what
	// counts against it, in this container and others.
	Limit   *int     `json:"limit"`
	Usage   *int     `json:"limit_usage"`
	Parents []Parent `json:"parents"`
	// Advice is empty unless it has zombies that linger, or is to blame for a limit that is near.
	Advice string `json:"advice"`

	found    measurement
	users    []User
	byParent []Children
}

// Inspect looks at the processes in root's /proc, their cgroups in its /sys, and the names of their
// containers in its /var/log. An empty root is /. It only reads.
func Inspect(root string) (Inspection, error) {
	if err := threads.StartPoller(1); err != nil {
		return Inspection{}, err
	}
	root, err := resolveRoot(root)
	if err != nil {
		return Inspection{}, err
	}
	return newInspector(root).inspect()
}

// resolveRoot returns root as mountinfo would begin a path below it.
func resolveRoot(root string) (string, error) {
	resolved, err := filepath.Abs(cmp.Or(root, "/"))
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil {
		return "", fmt.Errorf("cannot look in %s: %w; %s", root, text.Cause(err), howToRoot)
	}
	return strings.TrimSuffix(resolved, "/"), nil
}

const howToRoot = "give --root the directory where the node's /proc, /sys and /var/log are mounted, such as /host"

type inspector struct {
	fs     *procfs.FS
	census census
}

func newInspector(root string) *inspector {
	fs := &procfs.FS{Root: root}
	return &inspector{fs: fs, census: census{fs: fs}}
}

// group is the processes of one row.
type group struct {
	cgroup.Container
	members
}

func (n *inspector) inspect() (Inspection, error) {
	if err := n.census.take(); err != nil {
		return Inspection{}, fmt.Errorf("cannot read %s/proc: %w; %s", n.fs.Root, err, howToRoot)
	}
	if len(n.census.live) == 0 {
		return Inspection{}, fmt.Errorf("%s/proc shows no process; mount it, or %s", n.fs.Root, howToRoot)
	}
	groups, hierarchy := n.groupProcesses()
	result := Inspection{Node: n.readNode()}
	names, unseen := readNames(n.fs.Root), 0
	for _, g := range groups {
		c := Container{Cgroup: hierarchy.Absolute(g.Cgroup)}
		identity := cgroup.Identify(c.Cgroup)
		c.ID, c.PodUID, c.Cgroup = identity.ID, identity.PodUID, text.Printable(c.Cgroup)
		place, visible := hierarchy.Cgroup(g.Cgroup)
		if !visible {
			unseen++
		}
		n.measure(&c, g.members, place, result.Node)
		result.Containers = append(result.Containers, c)
	}
	unnamed := names.apply(result.Containers)
	sort.SliceStable(result.Containers, func(i, j int) bool { return result.Containers[i].isWorse(&result.Containers[j]) })
	result.Notes = n.notes(result, unseen, unnamed)
	return result, nil
}

// groupProcesses sorts the census by container, or by cgroup outside any.
func (n *inspector) groupProcesses() ([]*group, cgroup.Hierarchy) {
	var groups []*group
	byName, byIdentity, byPID := map[string]*group{}, map[string]*group{}, make(map[int]*group, len(n.census.live))
	var onV1 bool
	groupOf := func(pid int) *group {
		name, v1, err := cgroup.NameOf(n.fs, pid)
		if err != nil && n.census.gone(procfs.Process{PID: pid}) {
			return nil
		}
		onV1 = onV1 || v1
		if byName[name] == nil {
			identity := cgroup.Identify(name)
			key := cmp.Or(identity.ID, text.Printable(identity.Cgroup))
			if byIdentity[key] == nil {
				byIdentity[key] = &group{Container: identity}
				groups = append(groups, byIdentity[key])
			}
			byName[name] = byIdentity[key]
		}
		return byName[name]
	}
	for _, p := range n.census.live {
		if g := groupOf(p.PID); g != nil {
			g.live, byPID[p.PID] = append(g.live, p), g
		}
	}
	// By now the zombies have had some of their time to be reaped.
	for _, p := range n.census.lingering(slices.Clone(n.census.zombies), 0) {
		g := byPID[p.Parent] // On cgroup v1 a zombie has left its own.
		if g == nil {
			g = groupOf(p.PID)
		}
		if g != nil {
			g.zombies = append(g.zombies, p)
		}
	}
	return groups, cgroup.OpenHierarchy(n.fs, onV1, slices.Collect(maps.Keys(byName)))
}

// readNode asks the kernel, which counts the tasks of every namespace.
func (n *inspector) readNode() (node Node) {
	load, _ := n.fs.ReadFile("/proc/loadavg") // 0.20 0.18 0.12 RUNNING/ALL 11206
	_, all, _ := strings.Cut(string(load), "/")
	all, _, _ = strings.Cut(all, " ")
	node.Tasks, _ = strconv.Atoi(all)
	node.Tasks = max(node.Tasks, members{n.census.live, n.census.zombies}.tasks())
	for _, file := range []string{"/proc/sys/kernel/pid_max", "/proc/sys/kernel/threads-max"} {
		if limit, ok := n.fs.ReadNumber(file); ok && (node.Limit == nil || limit < *node.Limit) {
			node.Limit = &limit
		}
	}
	return node
}

func (n *inspector) measure(c *Container, processes members, place cgroup.Cgroup, node Node) {
	m := &c.found
	*m = measurement{tasks: processes.tasks(), zombies: len(processes.zombies), repeats: processes.repeats()}
	for level := range place.Levels {
		// Its cgroup also counts what we cannot see, and the cgroups below it that have rows of their own.
		if from := parentCgroup; level.Limit != cgroup.Unlimited {
			if level.Own {
				from = ownCgroup
			}
			m.addLimit(from, level.Limit, max(level.Tasks, m.tasks))
		}
	}
	if u, known := tightest(m.limits, func(usage) bool { return true }); known {
		c.Limit, c.Usage = &u.limit, &u.tasks
	}
	if node.Limit != nil {
		m.addLimit(nodeLimit, *node.Limit, node.Tasks)
	}
	c.Tasks, c.Zombies = m.tasks, m.zombies
	c.byParent, c.Parents = n.census.byParentName(processes.zombies), n.census.parents(processes.zombies)
	c.users = n.census.users(processes.live, c.Parents)
	c.Advice = c.advise()
}

// advise gives health's line for a limit that is near by this container's fault, or else for its zombies.
func (c *Container) advise() string {
	a := account{Options: Defaults(), adviser: adviser{outside: true}, found: &c.found, parents: c.Parents, users: c.users}
	findings := a.judge(&c.found)
	if i := slices.IndexFunc(findings, finding.failsForPIDs); i >= 0 {
		return a.describe(findings[i])
	}
	if c.Zombies > 0 {
		return text.Count(c.Zombies, "zombie") + ": " + blame(c.Parents, a.onParent)
	}
	return ""
}

// severity is 1 at one of health's default thresholds.
func (c *Container) severity() float64 {
	defaults := Defaults()
	severity := float64(c.Zombies) / float64(defaults.MaxZombies)
	for _, u := range c.found.limits {
		u.tasks -= u.others
		severity = max(severity, u.percent()/defaults.MaxPIDPercent)
	}
	return severity
}

func (c *Container) isWorse(other *Container) bool {
	if (c.Advice == "") != (other.Advice == "") {
		return c.Advice != ""
	}
	return cmp.Or(cmp.Compare(c.severity(), other.severity()), c.Tasks-other.Tasks) > 0
}

func (n *inspector) notes(result Inspection, unseen, unnamed int) (notes []string) {
	root, inView := n.fs.Root, 0
	for _, c := range result.Containers {
		inView += c.Tasks
	}
	if n.census.denied > 0 {
		notes = append(notes, fmt.Sprintf("%d of the processes may not be read, as under hidepid; run this as root", n.census.denied))
	}
	// kthreadd is in view on a node, unless hidepid hides it.
	if kernel, _ := n.census.find(2); kernel.Name != "kthreadd" && inView < result.Node.Tasks {
		notes = append(notes, fmt.Sprintf("only %d of the node's tasks are in view; for all, run this on the node, or with its /proc below --root", inView))
	}
	if unseen > 0 {
		notes = append(notes, fmt.Sprintf("the limits of %s are not in %s/sys/fs/cgroup; for them, mount the node's below --root", text.Count(unseen, "cgroup"), root))
	}
	if unnamed > 0 {
		notes = append(notes, fmt.Sprintf("the names of %s are not in %s/var/log/containers; for them, mount the node's below --root", text.Count(unnamed, "pod"), root))
	}
	for i, line := range notes {
		notes[i] = text.Printable(line)
	}
	return notes
}
