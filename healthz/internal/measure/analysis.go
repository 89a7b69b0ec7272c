package measure

import (
	"cmp"
	"math"
	"slices"
	"time"

	"initbox/internal/proc"
	"initbox/internal/procfs"
	"initbox/internal/sys"
)

// DefaultOldAge stands in for an unset --min-age where a rule needs an age: how long a start may take, how long
// a job may run before it has stayed, and how long an orphan may be stuck.
const DefaultOldAge = 2 * time.Minute

// ages tells young processes from old ones. Its times are in clock ticks since boot, as /proc gives them.
type ages struct {
	now int
	// newest is the latest start time of a process that is not young.
	newest int
	// oldAge is --min-age, or else DefaultOldAge.
	oldAge int
}

func agesFor(minAge time.Duration) ages {
	a := ages{now: sys.Ticks(), newest: math.MaxInt, oldAge: int(cmp.Or(minAge, DefaultOldAge) / sys.Tick)}
	if minAge > 0 {
		a.newest = sys.TicksAgo(minAge) - 1 // A start time is rounded down, so only an earlier tick proves the age.
	}
	return a
}

func (a ages) counts(p *procfs.Process) bool { return p.Started <= a.newest }

func (a ages) isYoung(p *procfs.Process) bool { return !a.counts(p) }

func (a ages) of(p *procfs.Process) time.Duration {
	return time.Duration(max(0, a.now-p.Started)) * sys.Tick
}

func (a ages) hasStayed(p *procfs.Process) bool { return a.now-p.Started > a.oldAge }

// analysis counts and groups the processes of one container. Own or Node picks them from the snapshot.
type analysis struct {
	snapshot *snapshot
	ages     ages
	// isContainer is false for a cgroup such as a service's, whose processes may come from anywhere.
	isContainer bool
	// weAreInit is Own.IsInit, and known is what Own.Known has returned.
	weAreInit bool
	known     proc.Known
	// orphanAge is Own.OrphanAge.
	orphanAge time.Duration

	// live has the processes of any age, in the order of their PIDs.
	live                  []*procfs.Process
	zombies, youngZombies []procfs.Process

	// tree has the live processes. The orphans are moved out of it, to a list of their own.
	tree  proc.Tree
	inits []proc.Init
	// mains are the container's first process, and the workload of each init.
	mains []*procfs.Process
	// orphans are the processes at the top of the leftovers' trees.
	orphans []*procfs.Process
	// adopter is the role of the process that has adopted the orphans.
	adopter Role
	groups  []group
	// orphaned and stayed count the processes that are evidence of a leak, as in Container.
	orphaned, stayed int
}

func (a *analysis) addZombie(p procfs.Process) {
	if a.ages.counts(&p) {
		a.zombies = append(a.zombies, p)
	} else {
		a.youngZombies = append(a.youngZombies, p)
	}
}

// count returns the container's figures. inCgroup is how many tasks its cgroup holds, or 0 if unknown.
func (a *analysis) count(inCgroup int) Container {
	c := Container{Tasks: len(a.zombies), Zombies: len(a.zombies), YoungZombies: len(a.youngZombies)}
	all := c.Zombies + c.YoungZombies
	for _, p := range a.live {
		all += p.Threads
		if a.ages.counts(p) {
			c.Tasks += p.Threads
		}
	}
	all = cmp.Or(inCgroup, all)
	// The young tasks are all tasks less the old ones, so a task that has started since the snapshot is young too.
	noneIsYoung := a.ages.newest == math.MaxInt
	if noneIsYoung || c.Tasks > all {
		c.Tasks = all
	}
	c.YoungTasks = all - c.Tasks

	a.tree = proc.Link(a.live)
	a.findOrphans()
	a.findGroups()
	c.Orphaned, c.Stayed, c.Orphans = a.orphaned, a.stayed, len(a.oldOrphans())
	return c
}

// oldOrphans returns the orphans that are older than orphanAge, but for those that the init was told to keep.
func (a *analysis) oldOrphans() []*procfs.Process {
	return slices.DeleteFunc(slices.Clone(a.orphans), func(p *procfs.Process) bool {
		return a.ages.of(p) < a.orphanAge.Truncate(sys.Tick) || p.HasName(a.known.Keep...)
	})
}

// culprits names who holds the tasks. Call count first.
func (a *analysis) culprits(origins *origins) Culprits {
	c := Culprits{
		Parents: a.parents(), ZombiesByParent: a.zombiesByParent(), Adopter: a.adopter,
		OldOrphans: Few(a.sumTrees(a.oldOrphans(), origins, anyAge)),
	}
	for _, p := range c.Parents {
		c.Groups = append(c.Groups, Group{Kind: Zombies, Zombies: true, Name: p.Name, Tasks: p.Count, Processes: p.Count, Leaked: p.Count, Parent: p})
	}
	for _, g := range a.groups {
		c.Groups = append(c.Groups, a.complete(g, origins))
		if g.Leaked > 0 {
			c.OriginErr = cmp.Or(c.OriginErr, origins.failureAmong(g.tops))
		}
	}
	LargestFirst(c.Groups, func(g Group) int { return g.Tasks })

	leftovers := a.sumTrees(a.orphans, origins, anyAge)
	for _, trees := range leftovers {
		c.Leftovers.Tasks += trees.Tasks
	}
	c.Leftovers.Largest = Few(leftovers)
	c.OriginErr = cmp.Or(c.OriginErr, origins.failureAmong(a.orphans))
	return c
}

// LargestFirst sorts all in place, and returns it. Equals keep their order.
func LargestFirst[T any](all []T, size func(T) int) []T {
	slices.SortStableFunc(all, func(a, b T) int { return cmp.Compare(size(b), size(a)) })
	return all
}

// Few returns as many of the first elements as a report names.
func Few[T any](all []T) []T { return all[:min(len(all), MostNamed)] }
