// Package measure finds out, as plain values, what holds the PIDs of a container. Own measures the
// container that it runs in, and Node every container in view. Both take a snapshot of /proc, pick each
// container's processes from it, and leave the counting to an analysis.
//
// A task is a thread or a zombie. A process is young while it is under --min-age, and otherwise it
// "counts". A leftover is a live orphan, or a descendant of one.
package measure

// Container is the measurement of one container. It leaves out the threads of probes, and each name in it is printable.
type Container struct {
	// Err is why processes could not be counted.
	Err error
	// Tasks and Zombies leave out the young, which are in YoungTasks and YoungZombies.
	Tasks, Zombies           int
	YoungTasks, YoungZombies int
	// Elsewhere counts the zombies of other containers that are in view.
	Elsewhere int
	// Orphans counts the orphans that are older than Own.OrphanAge, without their descendants.
	Orphans int
	Limits  []Usage

	// Orphaned and Stayed count the live processes that are evidence of a leak. Orphaned counts leftovers.
	// Stayed counts the jobs that began long after their parent and have run for long, and their descendants.
	Orphaned, Stayed int
	// Grown is how many tasks the container has gained since it last had enough free PIDs, as far as they
	// exceed its usual number. It is 0 in a probe, which has no earlier check to compare with.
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

// AllTasks counts the tasks of any age.
func (c *Container) AllTasks() int { return c.Tasks + c.YoungTasks }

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
