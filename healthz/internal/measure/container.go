// Package measure finds out, as plain values, what holds the PIDs of a container. Own looks from
// inside one, and Node from outside at all that are in view. Both leave the counting to a survey.
package measure

import "time"

// Container is what was found of one. No probe's threads are in it, and each name in it is printable.
type Container struct {
	// Err is why processes could not be counted.
	Err error
	// Tasks and Zombies count. The young ones, from under --min-age, are in neither.
	Tasks, Zombies           int
	YoungTasks, YoungZombies int
	// Elsewhere are the zombies of other containers that are in view.
	Elsewhere int
	Limits    []Usage

	// Orphaned and Stayed count the live processes that are evidence of a leak: leftovers, and jobs
	// that came after the start and stayed, with their descendants.
	Orphaned, Stayed int
	// Grown is how many tasks the container has beyond its usual size, and beyond those that it had
	// when it last had enough free PIDs. Only a watchdog knows.
	Grown int

	// Hidden says that a trial ran into a limit that cannot be read, which left Free PIDs.
	Hidden bool
	Free   int
	// RoomFor is the most tasks that there is known to have been room for.
	RoomFor int
	// Untried is why a trial was needed and not made, so that a hidden limit may be near unseen.
	Untried error
	Refused Refused

	Culprits
}

// Evidence counts what a restart would free for good. The threads of a process are left out, since two
// wanted daemons may have many, unless they have been seen to grow.
func (c *Container) Evidence() int { return max(c.Zombies+c.Orphaned+c.Stayed, c.Grown) }

// Refused counts the forks that a PID limit has refused.
type Refused struct {
	// Known is false where the kernel keeps no count.
	Known bool
	// Total is since the cgroup was made, and New since the last check, if there was one.
	Total, New int
	// WithoutTrials says that the refusals of the checker's own trials are left out. Only a watchdog knows those.
	WithoutTrials bool
}

// Culprits name who holds the tasks. They take longer to find than the figures.
type Culprits struct {
	// Parents are the few with the most zombies that count.
	Parents []Parent
	// Holders divide up the live tasks that count, and the zombies of Parents. The largest is first.
	Holders []Holder
	// Blocking has the oldest first.
	Blocking []BlockingOrphan
	// OriginErr is why the origin of an orphan, or of a job that has stayed, could not be read.
	OriginErr error

	// These count processes of any age, and name the few largest groups.
	ZombiesByParent []Count
	LeftoverTasks   int
	Leftovers       []Share
}

// MostNamed is how many culprits of one kind are listed.
const MostNamed = 3

// Count is a number of zombies, under their own name or their parent's.
type Count struct {
	Name    string
	Zombies int
}

// Parent is a process with zombies.
type Parent struct {
	PID     int
	Name    string
	Zombies int
	// Children are its most common zombies.
	Children []Count
	Role     Role
	// NeverReaped says that it has waited for no child so far, and Busy that it has a live one.
	NeverReaped, Busy bool
}

// Kind says how the tasks of a Holder belong together.
type Kind int

const (
	// Threads are those of one process.
	Threads Kind = iota
	// Zombies are those of one parent.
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

// Size is that of some trees of processes.
type Size struct{ Trees, Processes, Tasks int }

// Share is some trees of processes, each counted under the process at its top.
type Share struct {
	// Name and Origin are those of the processes at the top.
	Name, Origin string
	Size
}

// Holder is a group of tasks with one explanation.
type Holder struct {
	Kind Kind
	Share
	// ByOrigin are the few largest parts of the Share that have an origin.
	ByOrigin []Share
	// Leaked is the part that is evidence of a leak.
	Leaked Size
	// PID is that of the first process.
	PID int
	// Parent is whole for Zombies. Otherwise it has only a Role.
	Parent Parent
	// Init is the role of the process that adopts the orphans from here.
	Init Role
	// Orphan is the one whose tree the tasks are in, if that is the only orphan of its name.
	Orphan *Named
}

// Named is a live process.
type Named struct {
	PID          int
	Name, Origin string
}

// BlockingOrphan is an old leftover that keeps a reader in the workload from seeing the end of a pipe.
type BlockingOrphan struct {
	Named
	Age    time.Duration
	Reader Named
	Init   Role
}
