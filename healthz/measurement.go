package healthz

import (
	"cmp"
	"math"
	"slices"

	"initbox/healthz/internal/cgroup"
	"initbox/internal/endpoint"
	"initbox/internal/procfs"
)

// measurement is what was found of one container, as plain values. No probe's threads are in it.
type measurement struct {
	// err is why processes could not be counted.
	err error
	// tasks and zombies count. The young ones, from under Options.MinAge, are in neither.
	tasks, zombies           int
	youngTasks, youngZombies int
	// elsewhere are the zombies of other containers that are in view.
	elsewhere int
	limits    []usage

	// hidden says that a trial ran into a limit that cannot be read, which left free PIDs.
	hidden bool
	free   int
	// untried is why a trial was needed and not made, so that a hidden limit may be near unseen.
	untried error
	// These tell whose fault it is when a shared limit is near. repeats counts the live processes
	// that are not the first of their name; proven is the most tasks that there has ever been room
	// for; and grown is how many were added since PIDs became short.
	repeats, proven, grown int

	// answers are those of the URLs, and connections those of the addresses.
	answers, connections []endpoint.Result
}

// source is a kind of limit.
type source struct {
	// setting is what a person would change, and key is that in JSON and in metrics.
	setting, key string
}

var (
	ownCgroup    = source{"pids.max", "cgroup"}
	parentCgroup = source{"a parent cgroup's pids.max", "parent-cgroup"}
	declared     = source{"--pid-limit", "declared"}
	userLimit    = source{"RLIMIT_NPROC", "rlimit"}
	nodeLimit    = source{"the node's limit", "node"}
)

// usage is the state of one limit.
type usage struct {
	source
	limit int
	// tasks count against the limit, and young would but for their age. Others hold some of tasks.
	tasks, young, others int
}

func (u usage) free() int { return max(0, u.limit-u.tasks) }

func (u usage) percent() float64 { return 100 * float64(u.tasks) / float64(max(u.limit, 1)) }

// shownPercent is rounded up, so that what is over a threshold never reads as equal to it.
func (u usage) shownPercent() float64 {
	return math.Ceil(1000*float64(u.tasks)/float64(max(u.limit, 1))) / 10
}

// fullest returns the limit that is closest to being reached, if any is known.
func (m *measurement) fullest() (usage, bool) {
	if len(m.limits) == 0 {
		return usage{}, false
	}
	return slices.MaxFunc(m.limits, func(a, b usage) int { return cmp.Compare(a.percent(), b.percent()) }), true
}

// addLimit records a limit that so many tasks of any age and container count against.
func (m *measurement) addLimit(from source, limit, tasks int) {
	young := min(m.youngTasks, tasks)
	m.limits = append(m.limits, usage{from, limit, tasks - young, young, max(0, tasks-young-m.tasks)})
}

// addLevel records the limit of a cgroup, if it has one.
func (m *measurement) addLevel(level cgroup.Level) {
	switch all := m.tasks + m.youngTasks; {
	case level.Limit == cgroup.Unlimited:
	case level.Own:
		m.addLimit(ownCgroup, level.Limit, all)
	default:
		m.addLimit(parentCgroup, level.Limit, max(level.Tasks, all))
	}
}

// members are the processes of one container that count.
type members struct{ live, zombies []procfs.Process }

func (m members) tasks() int {
	tasks := len(m.zombies)
	for _, p := range m.live {
		tasks += p.Threads
	}
	return tasks
}

// repeats counts the live processes that are not the first of their name.
func (m members) repeats() int {
	names := map[string]bool{}
	for _, p := range m.live {
		names[p.Name] = true
	}
	return len(m.live) - len(names)
}
