package ending

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/origin"
	"initbox/internal/proc"
	"initbox/internal/procfs"
	"initbox/internal/self"
	"initbox/internal/sys"
	"initbox/reaper/internal/deadline"
	"initbox/reaper/internal/gnupg"
	"initbox/reaper/internal/spawn"
)

// AgeOptions are the settings of an AgeLimiter, which reaper.Options describes.
type AgeOptions struct {
	MaxOrphanAge time.Duration
	MaxAge       map[string]time.Duration
	Grace        time.Duration
	Keep         []string
	Origin       string
}

// Ended counts the orphans that were ended for their age, and the processes that were ended for a limit on a name.
type Ended struct{ Orphans, ByName atomic.Uint64 }

// ageLimit is --max-orphan-age if it has no name, and otherwise one --max-age.
type ageLimit struct {
	name string
	age  time.Duration
}

func (l ageLimit) isForOrphans() bool { return l.name == "" }

func (l ageLimit) flag() string {
	if l.isForOrphans() {
		return "--max-orphan-age"
	}
	return "--max-age"
}

// limits lists the limits that are on, with the limit on orphans last.
func (o AgeOptions) limits() (limits []ageLimit) {
	for _, name := range slices.Sorted(maps.Keys(o.MaxAge)) {
		limits = append(limits, ageLimit{name, o.MaxAge[name]})
	}
	limits = append(limits, ageLimit{age: o.MaxOrphanAge})
	return slices.DeleteFunc(limits, func(l ageLimit) bool { return l.age <= 0 })
}

// AreOn reports whether any limit is set.
func (o AgeOptions) AreOn() bool { return len(o.limits()) > 0 }

// AgeLimiter ends the processes that have reached an age limit, with their children. A nil
// AgeLimiter does nothing.
//
// The kernel announces neither a new orphan nor a new name, so the limiter looks at the tree again and
// again, and an age counts from the first look that finds the process. An ending may thus be late, but
// never early. The looks run on a goroutine of their own, so that a slow or stuck look holds up no signal.
type AgeLimiter struct {
	ending  ending
	limits  []ageLimit
	sparing Sparing
	fs      *procfs.FS
	origins *origin.Reader
	ended   *Ended
	// init is this process.
	init proc.Init
	// firstHome is the GnuPG home that the workload was started with. homesInUse are those of its whole tree,
	// which are read at most once for each look, and are nil until then.
	firstHome  gnupg.Home
	homesInUse map[gnupg.Home]bool

	// stopping says that the workload has been asked to stop.
	stopping atomic.Bool
	// quit is closed to ask the goroutine to end, and done is closed when the goroutine has ended.
	quit, done chan struct{}
	// procFailed says that the last look could not read /proc.
	procFailed bool

	// interval is the longest pause between looks, and so how late an age may begin to count.
	interval time.Duration
	lookAt   time.Time
	// round counts the looks that could read the tree.
	round int
	// processes is what the last look found, parents first.
	processes []procfs.Process
	timers    map[timerKey]timer
	// causes has an entry for each process that is being ended.
	causes map[proc.Identity]cause
}

type timerKey struct {
	process proc.Identity
	limit   ageLimit
}

type timer struct {
	// due is never for a process that is spared for good.
	due time.Time
	// round is the last look that found the process under this limit.
	round int
}

// cause is the limit for which a process is ended. If inherited is set, an ancestor has reached it.
type cause struct {
	ageLimit
	inherited bool
	// origin is the value of --origin's variable in the process that has reached the limit, if it is known.
	origin string
}

// NewAgeLimiter returns nil if no limit is set. env is what the workload will get.
func NewAgeLimiter(tree *Tree, options AgeOptions, env []string, ended *Ended) (*AgeLimiter, error) {
	limits, fs := options.limits(), tree.loop.FS
	if len(limits) == 0 {
		return nil, nil
	}
	if proc.CheckProc(fs) != nil {
		return nil, fmt.Errorf("cannot find processes for %s: /proc cannot be read; mount it in the container", limits[0].flag())
	}
	a := &AgeLimiter{
		limits: limits, fs: fs, origins: origin.NewReader("", options.Origin), ended: ended,
		firstHome: gnupg.HomeIn(env).From(fs.WorkingDirectory(procfs.Self)),
		interval:  10 * time.Second, timers: map[timerKey]timer{}, causes: map[proc.Identity]cause{},
	}
	a.ending = ending{Policy: Policy{Grace: options.Grace, OnFirstSignal: a.report}, tree: tree, besideLoop: true}
	a.sparing = Sparing{Keep: options.Keep, ServesOthers: a.usesHomeOf}
	for _, limit := range limits {
		a.interval = min(a.interval, max(limit.age/10, lookInterval))
	}
	a.lookAt = time.Now().Add(a.interval)
	return a, nil
}

func (a *AgeLimiter) hasNames() bool { return !a.limits[0].isForOrphans() }

// Start begins the looks, when the workload has started. Until Stop, nobody else may use the tree or the loop's FS.
func (a *AgeLimiter) Start(known proc.Known) {
	if a == nil {
		return
	}
	a.init = proc.OwnInit(a.fs, known)
	a.sparing.ComesFromHook = a.init.ComesFromHook
	a.quit, a.done = make(chan struct{}), make(chan struct{})
	go func() {
		defer close(a.done)
		for {
			select {
			case <-a.quit:
				return
			case <-time.After(time.Until(a.lookAt)):
				a.look()
				self.DropPages()
			}
		}
	}()
}

// SpareOrphans turns the limit on orphans off, when the workload has been asked to stop.
func (a *AgeLimiter) SpareOrphans() {
	if a != nil {
		a.stopping.Store(true)
	}
}

// Stop cuts short the look that is going on, and gives the tree back to the loop.
func (a *AgeLimiter) Stop() {
	if a != nil {
		close(a.quit)
		<-a.done
	}
}

func (a *AgeLimiter) isQuitting() bool {
	select {
	case <-a.quit:
		return true
	default:
		return false
	}
}

// look goes on with the endings that have begun, and begins those that are due.
func (a *AgeLimiter) look() {
	now, cpuBefore := time.Now(), sys.CPUTime()
	a.homesInUse = nil
	a.lookAt = now.Add(a.interval)
	var err error
	a.processes, err = proc.Descendants(a.fs, proc.Search{Root: a.init.PID, Skip: func(p procfs.Process) bool {
		// Only a limit on a name applies below the workload.
		skipsWorkload := p.PID == a.ending.tree.command.PID && !a.hasNames()
		return p.Zombie() || skipsWorkload || a.isQuitting()
	}})
	defer a.noteFailure(err)
	if err != nil || a.isQuitting() {
		return
	}
	a.round++
	for _, p := range a.processes {
		for _, limit := range a.limits {
			if a.applies(limit, p) {
				a.checkAge(p, limit, now)
			}
		}
	}
	// The kernel may leave a child out of its list while others exit, and that must not restart a timer.
	const missesAllowed = 2
	maps.DeleteFunc(a.timers, func(_ timerKey, t timer) bool { return t.round < a.round-missesAllowed })
	if len(a.causes) > 0 {
		a.stepEndings(now)
	}
	// However large the tree is, the looks take at most a fifth of a processor.
	rested := time.Now().Add(4 * (sys.CPUTime() - cpuBefore))
	if a.lookAt.Before(rested) {
		a.lookAt = rested
	}
}

// noteFailure warns when the looks begin to fail, and lets the next look try /proc again.
func (a *AgeLimiter) noteFailure(ofList error) {
	failure := cmp.Or(ofList, a.fs.Failure)
	if failure != nil && !a.procFailed {
		log.Warnf("%s ends nothing while /proc cannot be read: %v", a.limits[0].flag(), adviseOn(failure))
	}
	a.procFailed = failure != nil
	a.fs.Failure = nil
}

func (a *AgeLimiter) isOrphan(p procfs.Process) bool {
	return p.Parent == a.init.PID && !a.init.MayBeWorkload(p)
}

// mayBeWorkload reports whether p may be the workload. Charts often put one init behind another, and then
// the program that the inner init runs is the workload too.
func (a *AgeLimiter) mayBeWorkload(p procfs.Process) bool {
	if p.Parent == a.init.PID {
		return a.init.MayBeWorkload(p)
	}
	parent, err := a.fs.Process(p.Parent)
	if err != nil {
		return false
	}
	isInit, _ := proc.RecognizeInit(a.fs, parent)
	return isInit && proc.NewInit(a.fs, parent, proc.Known{}).MayBeWorkload(p) && a.mayBeWorkload(parent)
}

// applies reports whether p is under limit. During a stop orphans are not, since they may be the
// workload's own workers. A process that --max-age names still is, since the workload may be waiting for it.
func (a *AgeLimiter) applies(limit ageLimit, p procfs.Process) bool {
	if limit.isForOrphans() {
		return a.isOrphan(p) && !a.stopping.Load()
	}
	return hasName(p, limit.name)
}

// checkAge runs the timer of one process under one limit. When the timer is due, the process gets a
// cause to be ended, unless it is spared.
func (a *AgeLimiter) checkAge(p procfs.Process, limit ageLimit, now time.Time) {
	id := proc.Identify(p)
	if _, isEnding := a.causes[id]; isEnding {
		return
	}
	t, running := a.timers[timerKey{id, limit}]
	if !running {
		t.due = now.Add(limit.age)
	} else if deadline.Reached(t.due, now) {
		reason := a.reasonToSpare(p, limit)
		switch {
		case a.fs.Failure != nil: // What could not be read may be a reason to spare it.
			return
		case reason == "":
			from, _ := a.origins.Of(p.PID) // If the origin cannot be read, the log leaves it out.
			a.causes[id] = cause{ageLimit: limit, origin: from}
			return
		case reason == sharesHome: // Ask again later, when the runs that share the home may have ended.
			t.due = now.Add(limit.age)
		default:
			t.due = deadline.Never
		}
		log.Infof("sparing %v: %s", p, reason)
	}
	a.timers[timerKey{id, limit}] = timer{t.due, a.round}
	a.lookAt = deadline.Earliest(a.lookAt, t.due)
}

// reasonToSpare judges a process that has reached a limit, and returns "" if it is to be ended. Whoever
// names a process in --max-age means it, so neither --keep nor a shared GnuPG home spares that process.
func (a *AgeLimiter) reasonToSpare(p procfs.Process, limit ageLimit) string {
	const notOurs = "it is not ours to end"
	switch {
	case limit.isForOrphans() && a.ending.tree.isDenied(p):
		return notOurs
	case limit.isForOrphans():
		return a.sparing.Reason(p)
	case a.mayBeWorkload(p):
		return "it is the workload, or may be"
	case a.init.ComesFromHook(p):
		return startedByHook
	case unix.Kill(p.PID, 0) == unix.EPERM:
		log.Warnf("cannot end %v for --max-age: it belongs to another user; run both as one user, or grant CAP_KILL", p)
		return notOurs
	}
	return ""
}

// stepEndings sends what is due to the processes that have a cause, and to their descendants.
func (a *AgeLimiter) stepEndings(now time.Time) {
	var left []procfs.Process
	causeOf := map[int]cause{}
	for _, p := range a.processes {
		id := proc.Identify(p)
		_, isEnding := a.causes[id]
		parentsCause, parentEnds := causeOf[p.Parent]
		if !isEnding && parentEnds && a.isSurelyNotSpared(p) {
			a.causes[id] = cause{ageLimit: parentsCause.ageLimit, inherited: true, origin: parentsCause.origin}
			isEnding = true
		}
		if isEnding {
			left = append(left, p)
			causeOf[p.PID] = a.causes[id]
		}
	}
	a.ending.step(left)
	tree := a.ending.tree
	maps.DeleteFunc(a.causes, func(id proc.Identity, _ cause) bool { return tree.progress[id] == nil })
	if len(a.causes) == 0 {
		tree.pipes.release()
	}
	for _, p := range tree.progress {
		if !deadline.Reached(p.began.Add(a.ending.Grace).Add(spawn.KillPatience), now) {
			a.lookAt = deadline.Earliest(a.lookAt, time.Now().Add(lookInterval))
		}
	}
}

// isSurelyNotSpared is false after a failure to read /proc too, since that may have hidden a reason to spare p.
func (a *AgeLimiter) isSurelyNotSpared(p procfs.Process) bool {
	return a.sparing.Reason(p) == "" && a.fs.Failure == nil
}

// report logs and counts a process that has had its first signal.
func (a *AgeLimiter) report(p procfs.Process) {
	c := a.causes[proc.Identify(p)]
	who := origin.Label(p.String(), c.origin)
	switch {
	case c.isForOrphans() && c.inherited:
		log.Warnf("ending %s, which came from an orphan that was over %v old (--max-orphan-age)", who, c.age)
	case c.isForOrphans():
		a.ended.Orphans.Add(1)
		log.Warnf("ending %s, which has been an orphan for over %v (--max-orphan-age); --keep spares it", who, c.age)
	case c.inherited, !hasName(p, c.name): // It may have become another program since it was judged.
		a.ended.ByName.Add(1)
		log.Warnf("ending %s, which came from a %s that ran for over %v (--max-age)", who, c.name, c.age)
	default:
		a.ended.ByName.Add(1)
		log.Warnf("ending %s, which has run for over %v (--max-age)", who, c.age)
	}
}
