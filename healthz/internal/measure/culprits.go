package measure

import (
	"fmt"
	"strings"
	"time"

	"initbox/internal/origin"
	"initbox/internal/text"
)

// Culprits name who holds the tasks. Finding them takes longer than counting. The types are those of the report.
type Culprits struct {
	// Parents are the few processes with the most zombies, young zombies aside.
	Parents []Parent
	// Groups divide up the live tasks that count, and the zombies of Parents. The largest is first.
	Groups []Group
	// OldOrphans are the few largest kinds of the orphans that Container.Orphans counts.
	OldOrphans []Trees
	// Adopter is the role of the process that adopts the container's orphans.
	Adopter Role
	// Blocking lists the blocking orphans, the oldest first.
	Blocking []BlockingOrphan
	// OriginErr is why the origin of an orphan, or of a job that has stayed, could not be read.
	OriginErr error

	// The remaining fields count processes of any age, and list only the few largest groups.
	ZombiesByParent []Count
	Leftovers       Leftovers
}

// MostNamed is how many culprits of one kind are listed.
const MostNamed = 3

// Count is a number of zombies, under their own name or their parent's.
type Count struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

// Parent is a process with zombies.
type Parent struct {
	PID   int    `json:"pid"`
	Name  string `json:"name"`
	Count int    `json:"count"`
	// Children are the most common names among its zombies.
	Children []Count `json:"children"`
	Role     Role    `json:"-"`
	// NeverReaped says that the parent has waited for no child so far, and Busy that it has a live child.
	NeverReaped, Busy bool `json:"-"`
}

// String returns "98 git, 3 ssh under PID 1 server".
func (p Parent) String() string {
	var children []string
	rest := p.Count
	for _, child := range p.Children {
		children = append(children, fmt.Sprint(child.Count, " ", child.Name))
		rest -= child.Count
	}
	return fmt.Sprintf("%s under PID %d %s", strings.Join(WithOthers(children, rest), ", "), p.PID, p.Name)
}

// WithOthers ends a list with the number of items that it leaves out, if there are any.
func WithOthers(list []string, leftOut int) []string {
	if leftOut > 0 {
		return append(list, text.Count(leftOut, "other"))
	}
	return list
}

// Leftovers are the live orphans of a container, and their descendants.
type Leftovers struct {
	Tasks int `json:"tasks"`
	// Largest are the three kinds with the most tasks.
	Largest []Trees `json:"largest,omitempty"`
}

// Trees are Count processes of one name and origin, whose Tasks include those of their descendants.
type Trees struct {
	Name   string `json:"name"`
	Origin string `json:"origin,omitempty"`
	Count  int    `json:"count"`
	Tasks  int    `json:"tasks"`
}

// ListTrees returns "70 gpg-agent from payments, 2 others". total is the number of trees, listed or not.
func ListTrees(listed []Trees, total int) string {
	var parts []string
	for _, trees := range listed {
		parts = append(parts, fmt.Sprint(trees.Count, " ", origin.Label(trees.Name, trees.Origin)))
		total -= trees.Count
	}
	return strings.Join(WithOthers(parts, total), ", ")
}

// Kind says how the tasks of a Group belong together.
type Kind int

const (
	// Threads belong to one process.
	Threads Kind = iota
	// Zombies have one parent.
	Zombies
	// Workers are children that have their parent's name.
	Workers
	// Jobs are other children.
	Jobs
	// WrapRuns are jobs that run under "initbox wrap".
	WrapRuns
	// Orphans have lost the parent that started them.
	Orphans
	// Execs were started from outside the container, as an exec probe is.
	Execs
)

// Group is some tasks with one explanation: the threads of a process, the trees below processes of one
// name, or one parent's zombies.
type Group struct {
	Name      string `json:"name"`
	Tasks     int    `json:"tasks"`
	Processes int    `json:"processes"`
	// Zombies says that the tasks are the zombies of the process called Name.
	Zombies bool `json:"zombies"`
	// Origins are the few largest parts of the group that have an origin.
	Origins []Trees `json:"origins,omitempty"`

	Kind Kind `json:"-"`
	// Trees counts the processes that are called Name, and PID identifies the first.
	Trees, PID int `json:"-"`
	// Leaked counts the tasks that are evidence of a leak.
	Leaked int `json:"-"`
	// Parent is the parent of Zombies. For Jobs only its Role is set.
	Parent Parent `json:"-"`
	// FromHook marks Jobs that come from a hook's daemon, which the age limits spare.
	FromHook bool `json:"-"`
	// Orphan is the orphan whose tree the tasks are in. It is nil unless no other orphan has the same name.
	Orphan *Named `json:"-"`
}

// String names the group. For zombies the text ends in their parent, so that advice on the parent can follow.
func (g Group) String() string {
	switch {
	case g.Zombies:
		return text.Count(g.Tasks, "zombie") + ": " + g.Parent.String()
	case g.Orphan == nil:
		return g.liveTasks()
	case g.Orphan.PID == g.PID:
		return g.liveTasks() + ", an orphan"
	}
	return g.liveTasks() + " below the orphan " + g.Orphan.String()
}

func (g Group) liveTasks() string {
	tasks, origins, first := text.Count(g.Tasks, "task"), "", Named{PID: g.PID, Name: g.Name}
	if len(g.Origins) > 0 {
		origins, first.Origin = " ("+ListTrees(g.Origins, g.Trees)+")", g.Origins[0].Origin
	}
	switch {
	case g.Kind == Threads:
		return text.Count(g.Tasks, "thread") + " of " + first.String()
	case g.Kind == WrapRuns:
		return fmt.Sprintf("%s in %s of %s%s", tasks, text.Count(g.Trees, "run"), g.Name, origins)
	case g.Trees == 1:
		return fmt.Sprintf("%s in PID %d %s and its descendants%s", tasks, g.PID, g.Name, origins)
	case g.Processes > g.Trees:
		return fmt.Sprintf("%s in %d live %s processes and their descendants%s", tasks, g.Trees, g.Name, origins)
	}
	return fmt.Sprintf("%s in %d live %s processes%s", tasks, g.Trees, g.Name, origins)
}

// Named is a live process.
type Named struct {
	PID          int
	Name, Origin string
}

func (p Named) String() string { return fmt.Sprint("PID ", p.PID, " ", origin.Label(p.Name, p.Origin)) }

// BlockingOrphan is an orphan that is stuck. Reader is the workload, which waits for the end of a pipe.
type BlockingOrphan struct {
	Orphan, Reader Named
	Age, StuckFor  time.Duration
}
