package measure

import (
	"cmp"
	"math"
	"sort"
	"time"

	"initbox/internal/procfs"
	"initbox/internal/sys"
)

// UsualPatience stands in for --min-age where a rule needs an age: how long a start may take, how long
// a job may run before it has stayed, and how long an orphan may hold a pipe.
const UsualPatience = 2 * time.Minute

// ages turn --min-age into starts of processes, in clock ticks since boot.
type ages struct {
	now int
	// newest is the latest start of a process that counts.
	newest int
	// patience is --min-age, or else UsualPatience.
	patience int
}

func agesFor(minAge time.Duration) ages {
	a := ages{now: sys.Ticks(), newest: math.MaxInt, patience: int(cmp.Or(minAge, UsualPatience) / sys.Tick)}
	if minAge > 0 {
		a.newest = sys.TicksAgo(minAge) - 1 // Which was a whole tick earlier.
	}
	return a
}

func (a ages) counts(p *procfs.Process) bool { return p.Started <= a.newest }

func (a ages) isYoung(p *procfs.Process) bool { return !a.counts(p) }

func (a ages) hasStayed(p *procfs.Process) bool { return a.now-p.Started > a.patience }

// survey is the one way to measure a container, whoever has picked its processes from the census.
type survey struct {
	census *census
	ages   ages
	// isContainer is false for a cgroup such as a service's, whose processes may come from anywhere.
	isContainer bool
	// weAreInit is Own.IsInit.
	weAreInit bool

	// live are of any age, in the order of their PIDs.
	live                  []*procfs.Process
	zombies, youngZombies []procfs.Process

	// children has the live processes by their parent's PID, but for roots, whose parents are outside.
	children map[int][]*procfs.Process
	roots    []*procfs.Process
	// mains are the container's first process, and the workload of each init.
	mains []*procfs.Process
	// orphans are the processes at the top of the leftovers' trees.
	orphans []*procfs.Process
	// adopter is the role of the process that has adopted them.
	adopter Role
	groups  []group
}

func (s *survey) addZombie(p procfs.Process) {
	if s.ages.counts(&p) {
		s.zombies = append(s.zombies, p)
	} else {
		s.youngZombies = append(s.youngZombies, p)
	}
}

// count returns the figures of a container whose cgroup holds so many tasks, or 0 if that is unknown.
func (s *survey) count(inCgroup int) Container {
	c := Container{Tasks: len(s.zombies), Zombies: len(s.zombies), YoungZombies: len(s.youngZombies)}
	all := c.Zombies + c.YoungZombies
	for _, p := range s.live {
		all += p.Threads
		if s.ages.counts(p) {
			c.Tasks += p.Threads
		}
	}
	all = cmp.Or(inCgroup, all)
	// The old are counted and the young are the rest, so what has started since the census is young too.
	if s.ages.newest == math.MaxInt || c.Tasks > all {
		c.Tasks = all
	}
	c.YoungTasks = all - c.Tasks

	s.link()
	s.findOrphans()
	s.findGroups()
	for _, g := range s.groups {
		if g.Kind == Orphans {
			c.Orphaned += g.Leaked.Processes
		} else {
			c.Stayed += g.Leaked.Processes
		}
	}
	return c
}

// culprits comes after count.
func (s *survey) culprits(origins *origins) Culprits {
	c := Culprits{Parents: s.parents(), ZombiesByParent: s.zombiesByParent()}
	for _, p := range c.Parents {
		size := Size{Processes: p.Zombies, Tasks: p.Zombies}
		c.Holders = append(c.Holders, Holder{Kind: Zombies, Share: Share{Name: p.Name, Size: size}, Leaked: size, Parent: p})
	}
	for _, g := range s.groups {
		c.Holders = append(c.Holders, s.holderOf(g, origins))
		if g.Leaked.Tasks > 0 {
			c.OriginErr = cmp.Or(c.OriginErr, origins.failureAmong(g.tops))
		}
	}
	sortLargestFirst(c.Holders, func(h *Holder) int { return h.Tasks })

	leftovers := s.shares(s.orphans, origins, anyAge)
	for _, share := range leftovers {
		c.LeftoverTasks += share.Tasks
	}
	c.Leftovers, c.OriginErr = few(leftovers), cmp.Or(c.OriginErr, origins.failureAmong(s.orphans))
	return c
}

// sortLargestFirst keeps the order of equals. Package slices would add a sort to the binary for each T.
func sortLargestFirst[T any](all []T, size func(*T) int) {
	sort.SliceStable(all, func(i, j int) bool { return size(&all[i]) > size(&all[j]) })
}

func few[T any](all []T) []T { return all[:min(len(all), MostNamed)] }
