package healthz

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"initbox/healthz/internal/cgroup"
	"initbox/internal/endpoint"
	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/internal/sys"
	"initbox/internal/threads"
)

// checker measures the container that it runs in, again and again.
type checker struct {
	Options
	isProbe bool
	fs      *procfs.FS
	cgroup  cgroup.Cgroup
	turn    turn
	targets []endpoint.Target
	client  *endpoint.Client
	// userLimit returns RLIMIT_NPROC, or Off.
	userLimit func(*procfs.FS) int
	// tryTasks is threads.TryTasks.
	tryTasks func(want int) (got int, err error)
	// onGVisor says that a trial could crash the sandbox.
	onGVisor bool
	// roomFor is the most tasks that a check has found room for, and firstShort how many there were
	// when the present shortage began.
	roomFor, firstShort int
	// lastWithRoom is how many there were at the last check without a shortage, or 0.
	lastWithRoom int

	census      census
	inContainer map[int]bool
	// newest is the latest start of a process that counts.
	newest int
	// counted has its live processes only after listLive, as that costs a read for each.
	counted    members
	listedLive bool
	// otherProbes counts the threads of probes that run beside this check.
	otherProbes int
	found       measurement
	findings    []finding
}

const notShort = math.MaxInt

func newChecker(options Options, fs *procfs.FS) (*checker, error) {
	targets, err := options.targets()
	return &checker{
		Options: options, fs: fs, targets: targets, client: endpoint.NewClient(targets, endpoint.InHosts, options.HTTPTimeout),
		userLimit: findUserLimit, tryTasks: threads.TryTasks, onGVisor: sys.OnGVisor(), firstShort: notShort,
	}, err
}

// locate finds the container, before the first check.
func (c *checker) locate() {
	c.cgroup, c.turn, c.census = cgroup.Find(c.fs), newTurn(c.fs), census{fs: c.fs, alone: c.isProbe}
}

// check measures and judges.
func (c *checker) check() {
	c.client.Start()
	c.measurePIDs() // While the zombies get their time to be reaped.
	c.settleZombies()
	c.logFigures()
	results := c.client.Wait()
	c.found.answers, c.found.connections = results[:len(c.URLs)], results[len(c.URLs):]
	c.judge()
}

// glance is a check that only reads: it takes no PID, and asks no server.
func (c *checker) glance() {
	c.measure(false)
	c.settleZombies()
	c.logFigures()
	c.judge()
}

func (c *checker) judge() { c.findings = c.Options.judge(&c.found) }

// measurePIDs measures until PIDs are not short, or seem to stay so.
func (c *checker) measurePIDs() {
	// A probe that has only just started, or that runs in another container of the pod, can fail
	// us for a moment. So a failure must repeat, as far as kubelet's one second allows.
	const attempts, budget, longestPause = 3, 300 * time.Millisecond, 60 * time.Millisecond
	for attempt, began := 1, time.Now(); ; attempt++ {
		c.measure(true)
		c.judge()
		if !slices.ContainsFunc(c.findings, finding.failsForPIDs) || attempt == attempts || time.Since(began) > budget {
			break
		}
		if !c.isProbe { // The next attempt then reuses this one's memory, which keeps an init's peak low.
			c.census, c.counted = census{fs: c.fs}, members{}
			runtime.GC()
		}
		time.Sleep(rand.N(longestPause))
	}
	switch m := &c.found; {
	case m.err != nil:
	case !slices.ContainsFunc(c.findings, finding.isAboutPIDs):
		if m.untried == nil {
			c.roomFor = max(c.roomFor, m.tasks+c.need(m.limits))
		}
		c.firstShort = notShort
		c.lastWithRoom = m.tasks + m.youngTasks
	case c.firstShort == notShort:
		c.firstShort = m.tasks + m.youngTasks
	}
}

func (c *checker) measure(mayTry bool) {
	m := &c.found
	*m = measurement{}
	m.err = c.sortProcesses()
	if m.err != nil {
		return
	}
	c.turn.take()
	defer c.turn.end()
	c.countTasks()
	if mayTry {
		c.tryForRoom()
	}
	if m.hidden || slices.ContainsFunc(m.limits, func(u usage) bool { return u.others > 0 }) {
		c.listLive()
		m.repeats = c.counted.repeats()
		m.proven = max(c.roomFor, c.cgroup.Peak())
		m.grown = max(0, m.tasks-c.firstShort)
		if m.hidden && m.free == 0 && c.lastWithRoom > 0 { // A leak that has filled the pod can grow no further.
			m.grown = max(m.grown, m.tasks-c.lastWithRoom)
		}
	}
}

// logFigures tells, under --verbose, what a check has measured.
func (c *checker) logFigures() {
	m := &c.found
	if m.err != nil {
		return
	}
	log.Infof("read %d processes; this container has %d tasks, %d of them zombies", len(c.census.pids), m.tasks, m.zombies)
	for _, known := range m.limits {
		log.Infof("%d tasks count against %s of %d", known.tasks, known.setting, known.limit)
	}
}

// sortProcesses takes a census, and tells which of its zombies count.
func (c *checker) sortProcesses() error {
	c.inContainer = map[int]bool{}
	c.counted, c.listedLive, c.otherProbes = members{}, false, 0
	c.newest = math.MaxInt
	if c.MinAge > 0 {
		c.newest = sys.TicksAgo(c.MinAge) - 1 // Which was a whole tick earlier.
	}
	if _, err := c.fs.OwnPID(); err != nil {
		return err
	}
	if err := c.census.take(); err != nil {
		return err
	}
	c.counted.zombies = make([]procfs.Process, 0, len(c.census.zombies))
	for _, p := range c.census.zombies {
		switch {
		case !c.isOurs(p.Parent): // On cgroup v1 a zombie has left its cgroup, so it counts where its parent is.
			c.found.elsewhere++
		case p.Started > c.newest:
			c.found.youngZombies++
		default:
			c.counted.zombies = append(c.counted.zombies, p)
		}
	}
	c.found.zombies = len(c.counted.zombies)
	for _, p := range c.census.live {
		if p.Name == probeName && c.isOurs(p.PID) {
			c.otherProbes += p.Threads
		}
	}
	return nil
}

func (c *checker) listLive() {
	if c.listedLive {
		return
	}
	c.listedLive = true
	c.counted.live = make([]procfs.Process, 0, len(c.census.live))
	for _, p := range c.census.live {
		if p.Name != probeName && p.Started <= c.newest && c.isOurs(p.PID) {
			c.counted.live = append(c.counted.live, p)
		}
	}
}

// isOurs tells this container's processes from others in a shared PID namespace.
func (c *checker) isOurs(pid int) bool {
	ours, known := c.inContainer[pid]
	if !known {
		// PID 0 is the parent, outside our namespace, of what "kubectl exec" starts.
		ours = pid == 0 || c.cgroup.Holds(pid)
		c.inContainer[pid] = ours
	}
	return ours
}

func (c *checker) settleZombies() {
	tolerated := c.MaxZombies
	if tolerated == Off {
		tolerated = math.MaxInt
	}
	if slices.ContainsFunc(c.findings, finding.failsForPIDs) { // They may be why this container is blamed.
		tolerated = min(tolerated, pile-1)
	}
	c.counted.zombies = c.census.lingering(c.counted.zombies, tolerated)
	c.found.zombies = len(c.counted.zombies)
}

// countTasks sets the tasks and the limits.
func (c *checker) countTasks() {
	m := &c.found
	if c.MinAge > 0 {
		c.listLive()
	}
	all := c.allTasks()
	// The old are counted and the young are the rest, so what has started since the census is young too.
	m.tasks = all
	if c.MinAge > 0 {
		m.tasks = min(all, c.counted.tasks())
	}
	m.youngTasks = all - m.tasks
	for level := range c.cgroup.Levels {
		level.Tasks -= c.probeTasks()
		m.addLevel(level)
	}
	if c.PIDLimit > 0 {
		m.addLimit(declared, c.PIDLimit, all)
	}
	if limit := c.userLimit(c.fs); limit != Off {
		tasks, young := c.userTasks()
		m.limits = append(m.limits, usage{userLimit, limit, tasks, young, max(0, tasks-m.tasks)})
	}
}

// allTasks counts this container's tasks of any age.
func (c *checker) allTasks() int {
	if tasks := c.cgroup.Tasks(); tasks > 0 {
		return max(0, tasks-c.probeTasks())
	}
	tasks := c.found.zombies + c.found.youngZombies
	for _, p := range c.census.live {
		if p.Name != probeName && c.isOurs(p.PID) {
			tasks += p.Threads
		}
	}
	return tasks
}
