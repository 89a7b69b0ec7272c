package measure

import (
	"math"
	"runtime"
	"slices"
	"time"

	"initbox/healthz/internal/cgroup"
	"initbox/internal/origin"
	"initbox/internal/procfs"
	"initbox/internal/threads"
)

// ProbeName marks a process whose threads are no part of the workload.
const ProbeName = "initbox-health"

// Own measures the container that it runs in, again and again. After Locate, each check calls Measure
// once or more, then SettleZombies and FindCulprits, and at last Remember.
type Own struct {
	FS *procfs.FS
	// IsProbe says that this process exists only to measure, and is left out.
	IsProbe bool
	// IsInit says that this process is the container's init, and no program that has imported healthz for
	// other reasons. Only then are its younger children orphans, and its heap ours to collect.
	IsInit bool
	MinAge time.Duration
	// PIDLimit, if it is positive, is one that the user has declared.
	PIDLimit int
	// Origin is the variable that says where a process came from, or "".
	Origin string
	// UserLimit is FindUserLimit, and TryTasks is threads.TryTasks.
	UserLimit func(*procfs.FS) (limit int, binds bool)
	TryTasks  func(want int) (got int, err error)

	cgroup  cgroup.Cgroup
	turn    turn
	origins *origin.Reader
	history history

	census census
	survey survey
	// otherProbes counts the threads of probes that run beside this check.
	otherProbes int
}

// Locate finds the container.
func (o *Own) Locate() {
	o.cgroup, o.turn, o.origins = cgroup.Find(o.FS), newTurn(o.FS), origin.NewReader(o.FS.Root, o.Origin)
	o.census = census{fs: o.FS, alone: o.IsProbe}
}

// Close frees the descriptor that Locate has opened.
func (o *Own) Close() { o.turn.close() }

// Measure returns the figures. Unless need is nil, it tries for as many free PIDs as that asks for.
func (o *Own) Measure(need func(*Container) int) Container {
	elsewhere, err := o.pickProcesses()
	if err != nil {
		return Container{Err: err}
	}
	o.turn.take()
	defer o.turn.end()
	levels := o.levels()
	c := o.survey.count(tasksIn(levels))
	c.Elsewhere = elsewhere
	c.addLevels(levels)
	if o.PIDLimit > 0 {
		c.AddLimit(Declared, o.PIDLimit, c.Tasks+c.YoungTasks)
	}
	if limit, binds := o.UserLimit(o.FS); binds {
		tasks, young := o.userTasks()
		c.Limits = append(c.Limits, Usage{UserLimit, limit, tasks, young, max(0, tasks-c.Tasks)})
	}
	if need != nil {
		o.tryForRoom(&c, need(&c))
	}
	c.Refused.Total, c.Refused.Known = o.cgroup.Refused()
	c.RoomFor, c.Refused.WithoutTrials = o.cgroup.Peak(), !o.IsProbe
	o.history.apply(&c)
	return c
}

// pickProcesses takes a census, and begins the survey. It counts the zombies of other containers.
func (o *Own) pickProcesses() (elsewhere int, err error) {
	o.survey, o.otherProbes = survey{census: &o.census, ages: agesFor(o.MinAge), isContainer: true, weAreInit: o.IsInit}, 0
	ownPID, err := o.FS.OwnPID()
	if err != nil {
		return 0, err
	}
	if err := o.census.take(ownPID); err != nil {
		return 0, err
	}
	isOurs := o.membership()
	o.survey.zombies = make([]procfs.Process, 0, len(o.census.zombies))
	for _, p := range o.census.zombies {
		if isOurs(p.Parent) { // On cgroup v1 a zombie has left its cgroup, so it counts where its parent is.
			o.survey.addZombie(p)
		} else {
			elsewhere++
		}
	}
	o.survey.live = make([]*procfs.Process, 0, len(o.census.live))
	for i, p := range o.census.live {
		switch {
		case !isOurs(p.PID):
		case p.Name == ProbeName:
			o.otherProbes += p.Threads
		default:
			o.survey.live = append(o.survey.live, &o.census.live[i])
		}
	}
	return elsewhere, nil
}

// membership returns a function that tells this container's processes from others in a shared PID namespace.
func (o *Own) membership() func(pid int) bool {
	var listed []int // The cgroup's own list saves a read for each process in it.
	if o.census.nativePIDs {
		listed = o.cgroup.Members()
	}
	asked := map[int]bool{0: true} // PID 0 is the parent, outside our namespace, of what "kubectl exec" starts.
	return func(pid int) bool {
		if _, isListed := slices.BinarySearch(listed, pid); isListed {
			return true
		}
		if _, known := asked[pid]; !known {
			asked[pid] = o.cgroup.Holds(pid)
		}
		return asked[pid]
	}
}

// levels are those of the cgroup, without the tasks that exist only because someone is measuring.
func (o *Own) levels() []cgroup.Level {
	levels := o.cgroup.Levels()
	for i := range levels {
		levels[i].Tasks = max(0, levels[i].Tasks-o.probeTasks())
	}
	return levels
}

// tasksIn returns how many the container's own cgroup holds, or 0 if that is unknown.
func tasksIn(levels []cgroup.Level) int {
	if len(levels) > 0 && levels[0].Own {
		return levels[0].Tasks
	}
	return 0
}

func (o *Own) probeTasks() int {
	if o.IsProbe {
		return o.otherProbes + threads.Count()
	}
	return o.otherProbes
}

// Discard frees the memory of the last Measure for the next, which keeps an init's peak low.
func (o *Own) Discard() {
	if o.IsInit {
		o.census, o.survey = census{fs: o.FS}, survey{}
		runtime.GC()
	}
}

// AnyNumber tolerates all zombies.
const AnyNumber = math.MaxInt

// SettleZombies gives parents a moment to reap, unless there are no more zombies than tolerated.
func (o *Own) SettleZombies(c *Container, tolerated int) {
	o.survey.zombies = o.census.lingering(o.survey.zombies, tolerated)
	c.Zombies = len(o.survey.zombies)
}

// FindCulprits names who holds the tasks that Measure has counted.
func (o *Own) FindCulprits(c *Container) {
	origins := newOrigins(o.origins)
	c.Culprits = o.survey.culprits(origins)
	c.Blocking = o.survey.blockingOrphans(origins)
}

// Processes returns how many the last Measure has read, in any container.
func (o *Own) Processes() int { return len(o.census.pids) }

// Adopted counts an init's live children but one, which is the workload.
func (o *Own) Adopted() (children int) {
	if !o.IsInit {
		return 0
	}
	for _, p := range o.census.live {
		if p.Parent == o.census.ownPID {
			children++
		}
	}
	return max(0, children-1)
}
