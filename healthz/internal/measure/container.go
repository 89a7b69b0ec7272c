// Package measure finds out, as plain values, what holds the PIDs of a container. Own measures the
// container that it runs in, and Node every container in view. Both take a snapshot of /proc, pick each
// container's processes from it, and leave the counting to an analysis.
//
// A task is a thread or a zombie. A process is young while it is under --min-age, and otherwise it
// "counts". A leftover is a live orphan, or a descendant of one.
package measure

import "time"

// Container is the measurement of one container. It leaves out the threads of probes, and each name in it is printable.
type Container struct {
	// Err is why processes could not be counted.
	Err error
	// Tasks and Zombies leave out the young, which are in YoungTasks and YoungZombies.
	Tasks, Zombies           int
	YoungTasks, YoungZombies int
	// Elsewhere counts the zombies of other containers that are in view.
	Elsewhere int
	Limits    []Usage

	// Orphaned and Stayed count the live processes that are evidence of a leak. Orphaned counts leftovers.
	// Stayed counts the jobs that began long after their parent and have run for long, and their descendants.
	Orphaned, Stayed int
	// Grown is how many tasks the container has gained since it last had enough free PIDs, as far as they
	// exceed its usual size. It is 0 in a probe, which has no earlier check to compare with.
	Grown int

	// Hidden says that a trial ran into a limit that cannot be read. Free is then how many PIDs that limit leaves.
	Hidden bool
	Free   int
	// RoomFor is the largest number of tasks that the container is known to have had room for.
	RoomFor int
	// Untried is why a trial that was needed could not be made. A hidden limit may then be near.
	Untried error
	Refused Refused

	Culprits
}

// Evidence counts what a restart would free for good. A live process counts once, whatever its threads,
// since two wanted daemons may have many. Threads count only when a watchdog has seen their number grow.
func (c *Container) Evidence() int { return max(c.Zombies+c.Orphaned+c.Stayed, c.Grown) }

// Refused counts the forks that a PID limit has refused.
type Refused struct {
	// Known is false where the kernel keeps no count.
	Known bool
	// Total is since the cgroup was made, and New since the last check, if there was one.
	Total, New int
	// WithoutTrials says that the refusals of the checker's own trials are left out. A probe cannot tell them apart.
	WithoutTrials bool
}

// Culprits name who holds the tasks. Finding them takes longer than counting.
type Culprits struct {
	// Parents are the few processes with the most zombies, young zombies aside.
	Parents []Parent
	// Holders divide up the live tasks that count, and the zombies of Parents. The largest is first.
	Holders []Holder
	// Blocking lists the blocking orphans, the oldest first.
	Blocking []BlockingOrphan
	// OriginErr is why the origin of an orphan, or of a job that has stayed, could not be read.
	OriginErr error

	// The remaining fields count processes of any age. The two lists have only the few largest groups.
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
	// Children are the most common names among its zombies.
	Children []Count
	Role     Role
	// NeverReaped says that the parent has waited for no child so far, and Busy that it has a live child.
	NeverReaped, Busy bool
}

// Kind says how the tasks of a Holder belong together.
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

// Size measures some trees of processes.
type Size struct{ Trees, Processes, Tasks int }

// Share is some trees of processes, each counted under the process at its top.
type Share struct {
	// Name and Origin are shared by the processes at the top.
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
	// PID identifies the first process of the group.
	PID int
	// Parent is the parent of Zombies. For Jobs only its Role is set.
	Parent Parent
	// FromHook marks Jobs that come from a hook's daemon, which the age limits spare.
	FromHook bool
	// Init is the role of the process that adopts the container's orphans.
	Init Role
	// Orphan is the orphan whose tree the tasks are in. It is nil unless no other orphan has the same name.
	Orphan *Named
}

// Named is a live process.
type Named struct {
	PID          int
	Name, Origin string
}

// BlockingOrphan is an orphan that is stuck. Reader is the workload, which waits for the end of a pipe.
type BlockingOrphan struct {
	Named
	Age, StuckFor time.Duration
	Reader        Named
	Init          Role
}
