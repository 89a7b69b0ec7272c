package healthz

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"initbox/healthz/internal/judge"
	"initbox/healthz/internal/measure"
	"initbox/healthz/internal/wording"
	"initbox/internal/text"
	"initbox/internal/threads"
)

// Inspection is a look at every process in view. Its JSON form is the output of "initbox inspect --json".
type Inspection struct {
	Node Node `json:"node"`
	// Containers are sorted with the worst first.
	Containers []Container `json:"containers"`
	// Notes say what could not be read.
	Notes []string `json:"notes,omitempty"`

	// readable and unreadable count processes.
	readable, unreadable int
}

// Node is the whole machine, whatever part of it is in view.
type Node struct {
	Tasks int `json:"tasks"`
	// Limit is the lower of kernel.pid_max and kernel.threads-max.
	Limit *int `json:"limit"`
}

// Container is a container, or a cgroup that belongs to no container. A name that is not known is empty.
type Container struct {
	ID        string `json:"id"`
	PodUID    string `json:"pod_uid"`
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Name      string `json:"container"`
	Cgroup    string `json:"cgroup"`
	Tasks     int    `json:"tasks"`
	Zombies   int    `json:"zombies"`
	// Limit is the limit on its cgroup or on an ancestor, whichever leaves the fewest PIDs. Usage is what
	// counts against Limit, in this container and others. Both are nil if no limit is known.
	Limit     *int      `json:"limit"`
	Usage     *int      `json:"limit_usage"`
	Parents   []Parent  `json:"parents"`
	Leftovers Leftovers `json:"leftovers"`
	// ForksRefused is nil where the kernel keeps no count.
	ForksRefused *int `json:"forks_refused"`
	// Advice is empty unless the container shows a leak, has had forks refused, or is to blame for a limit that is near.
	Advice string `json:"advice"`

	found    *measure.Container
	severity judge.Severity
}

// Inspector looks at the processes in Root's /proc, their cgroups in its /sys, and the names of their
// containers in its /var/log. It only reads.
type Inspector struct {
	// Root is / if it is empty.
	Root string
	// Origin has the same meaning as Options.Origin.
	Origin string
}

// Inspect measures every container in view, once.
func (i Inspector) Inspect() (Inspection, error) {
	node, err := i.open()
	if err != nil {
		return Inspection{}, err
	}
	return inspectNode(node)
}

// open checks the root, and returns the node below it.
func (i Inspector) open() (*measure.Node, error) {
	if err := threads.StartPoller(1); err != nil {
		return nil, err
	}
	root, err := resolveRoot(i.Root)
	if err != nil {
		return nil, err
	}
	return measure.NewNode(root, i.Origin), nil
}

// resolveRoot returns root in the form that the paths in mountinfo begin with: absolute, without links, and
// without a slash at the end.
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

func inspectNode(node *measure.Node) (Inspection, error) {
	view, err := node.Measure()
	if err != nil {
		return Inspection{}, fmt.Errorf("cannot read %s/proc: %w; %s", node.Root, err, howToRoot)
	}
	if len(view.Containers) == 0 {
		return Inspection{}, fmt.Errorf("%s/proc shows no process; mount it, or %s", node.Root, howToRoot)
	}
	in := Inspection{Node: Node{Tasks: view.Tasks}, Notes: wording.ViewNotes(view, node.Root), readable: view.Readable, unreadable: view.Unreadable}
	if view.Limit > 0 {
		in.Node.Limit = &view.Limit
	}
	for i := range view.Containers {
		in.Containers = append(in.Containers, judgeContainer(&view.Containers[i]))
	}
	slices.SortStableFunc(in.Containers, func(a, b Container) int { return b.severity.Compare(a.severity) })
	return in, nil
}

// judgeContainer judges a container by health's default thresholds, and returns it in its exported form.
func judgeContainer(listed *measure.Listed) Container {
	found := &listed.Container
	describer := Defaults().describer(found)
	describer.Outside = true
	findings := describer.Judge(found)
	c := Container{
		ID: listed.ID, PodUID: listed.PodUID, Namespace: listed.Namespace, Pod: listed.Pod, Name: listed.Name, Cgroup: listed.Cgroup,
		Tasks: found.Tasks, Zombies: found.Zombies, Parents: found.Parents, Leftovers: found.Leftovers, ForksRefused: forksRefusedIn(found),
		Advice: describer.Inspected(findings), found: found, severity: judge.SeverityOf(found, findings),
	}
	if u, known := found.Tightest(measure.OwnCgroup, measure.ParentCgroup); known {
		c.Limit, c.Usage = &u.Limit, &u.Tasks
	}
	return c
}
