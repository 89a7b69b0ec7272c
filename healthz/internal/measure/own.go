package measure

import (
	"math"
	"runtime"
	"slices"
	"time"

	"initbox/healthz/internal/cgroup"
	"initbox/internal/origin"
	"initbox/internal/proc"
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
	// IsInit says that this process is the container's init. Any other program that imports healthz starts
	// its children itself, so they are no orphans, and may have a heap that is costly to collect.
	IsInit bool
	// Known, if set, returns what this init knows of its children.
	Known  func() proc.Known
	MinAge time.Duration
	// OrphanAge is the age from which an orphan is counted in Container.Orphans.
	OrphanAge time.Duration
	// Paused is the time since the last check, as proc.Unfrozen counts it.
	Paused time.Duration
	// PIDLimit, if it is positive, is a limit that the user has declared.
	PIDLimit int
	// Origin is the variable that says where a process came from, or "".
	Origin string
	// UserLimit and TryTasks stand for FindUserLimit and threads.TryTasks, so that tests can replace them.
	UserLimit func(*procfs.FS) (limit int, binds bool)
	TryTasks  func(want int) (got int, err error)

	cgroup    cgroup.Cgroup
	checkLock checkLock
	origins   *origin.Reader
	history   history
	tracker   proc.Tracker

	snapshot snapshot
	analysis analysis
	// otherProbes counts the threads of probes that run beside this check.
	otherProbes int
}

// Locate finds the container's cgroup, and prepares for Measure.
func (o *Own) Locate() {
	o.cgroup = cgroup.Find(o.FS)
	o.checkLock = openCheckLock(o.FS)
	o.origins = origin.NewReader(o.FS.Root, o.Origin)
	o.snapshot = snapshot{fs: o.FS, isProbe: o.IsProbe}
}

// Close frees the descriptor that Locate has opened.
func (o *Own) Close() { o.checkLock.close() }

// Measure returns the figures. Unless need is nil, a trial tests whether as many PIDs are free as need returns.
func (o *Own) Measure(need func(*Container) int) Container {
	elsewhere, err := o.pickProcesses()
	if err != nil {
		return Container{Err: err, Culprits: Culprits{Parents: []Parent{}}}
	}
	o.checkLock.lock()
	defer o.checkLock.unlock()
	levels := o.levels()
	c := o.analysis.count(tasksIn(levels))
	c.Elsewhere = elsewhere
	c.addLevels(levels)
	if o.PIDLimit > 0 {
		c.AddLimit(Declared, o.PIDLimit, c.AllTasks())
	}
	if limit, binds := o.UserLimit(o.FS); binds {
		tasks, young := o.userTasks()
		c.Limits = append(c.Limits, Usage{Source: UserLimit, Limit: limit, Tasks: tasks, Young: young, Others: max(0, tasks-c.Tasks)})
	}
	if need != nil {
		o.tryForRoom(&c, need(&c))
	}
	c.Refused.Total, c.Refused.Known = o.cgroup.Refused()
	c.Refused.WithoutTrials = !o.IsProbe
	c.RoomFor = o.cgroup.Peak()
	o.history.apply(&c)
	return c
}

// pickProcesses takes a snapshot, and gives this container's processes to a new analysis. It returns how
// many zombies belong to other containers.
func (o *Own) pickProcesses() (elsewhere int, err error) {
	o.analysis = analysis{snapshot: &o.snapshot, ages: agesFor(o.MinAge), isContainer: true, weAreInit: o.IsInit, orphanAge: o.OrphanAge}
	if o.Known != nil {
		o.analysis.known = o.Known()
	}
	o.otherProbes = 0
	ownPID, err := o.FS.OwnPID()
	if err != nil {
		return 0, err
	}
	if err := o.snapshot.take(ownPID); err != nil {
		return 0, err
	}
	isOurs := o.membership()
	o.analysis.zombies = make([]procfs.Process, 0, len(o.snapshot.zombies))
	for _, p := range o.snapshot.zombies {
		if isOurs(p.Parent) { // On cgroup v1 a zombie has left its cgroup, so it counts where its parent is.
			o.analysis.addZombie(p)
		} else {
			elsewhere++
		}
	}
	o.analysis.live = make([]*procfs.Process, 0, len(o.snapshot.live))
	for i, p := range o.snapshot.live {
		switch {
		case !isOurs(p.PID):
		case p.Name == ProbeName:
			o.otherProbes += p.Threads
		default:
			o.analysis.live = append(o.analysis.live, &o.snapshot.live[i])
		}
	}
	return elsewhere, nil
}

// membership returns a function that tells this container's processes from others in a shared PID namespace.
func (o *Own) membership() func(pid int) bool {
	var listed []int // The cgroup's own list saves a read for each process in it.
	if o.snapshot.nativePIDs {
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

// levels returns the cgroup's levels, without the tasks that exist only because someone is measuring.
func (o *Own) levels() []cgroup.Level {
	levels := o.cgroup.Levels()
	for i := range levels {
		levels[i].Tasks = max(0, levels[i].Tasks-o.probeTasks())
	}
	return levels
}

// tasksIn returns how many tasks the container's own cgroup holds, or 0 if the number is unknown.
func tasksIn(levels []cgroup.Level) int {
	if len(levels) > 0 && levels[0].Own {
		return levels[0].Tasks
	}
	return 0
}

// probeTasks counts the threads of all probes in the container, including this process if it is one.
func (o *Own) probeTasks() int {
	if o.IsProbe {
		return o.otherProbes + threads.Count()
	}
	return o.otherProbes
}

// Discard frees the memory of the last Measure before the next one, to keep an init's peak memory low.
func (o *Own) Discard() {
	if o.IsInit {
		o.snapshot = snapshot{fs: o.FS}
		o.analysis = analysis{}
		runtime.GC()
	}
}

// AnyNumber makes SettleZombies tolerate all zombies, and so never wait.
const AnyNumber = math.MaxInt

// SettleZombies gives parents a moment to reap, unless there are no more zombies than tolerated.
func (o *Own) SettleZombies(c *Container, tolerated int) {
	o.analysis.zombies = o.snapshot.lingering(o.analysis.zombies, tolerated)
	c.Zombies = len(o.analysis.zombies)
}

// FindCulprits names who holds the tasks that Measure has counted.
func (o *Own) FindCulprits(c *Container) {
	origins := newOrigins(o.origins)
	c.Culprits = o.analysis.culprits(origins)
	c.Blocking = o.blockingOrphans(origins)
}

// Processes returns how many processes the last Measure has read, in any container.
func (o *Own) Processes() int { return len(o.snapshot.pids) }
