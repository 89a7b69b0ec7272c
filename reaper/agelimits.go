package reaper

import (
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/origin"
	"initbox/internal/procfs"
	"initbox/internal/self"
	"initbox/reaper/internal/proctree"
)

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

// ageLimits lists the limits that are on, with the limit on orphans last.
func (o Options) ageLimits() (limits []ageLimit) {
	for _, name := range slices.Sorted(maps.Keys(o.MaxAge)) {
		limits = append(limits, ageLimit{name, o.MaxAge[name]})
	}
	limits = append(limits, ageLimit{age: o.MaxOrphanAge})
	return slices.DeleteFunc(limits, func(l ageLimit) bool { return l.age <= 0 })
}

// ageLimiter ends the processes that have reached an age limit, with their children. A nil
// ageLimiter does nothing.
//
// The kernel announces neither a new orphan nor a new name, so the limiter looks at the tree again and
// again, and an age counts from the first look that finds the process. An ending may thus be late, but
// never early. The looks run on a goroutine of their own, so that a slow or stuck look holds up no signal.
type ageLimiter struct {
	*ending
	limits   []ageLimit
	sparing  sparing
	workload *workloadTree
	origins  *origin.Reader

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
	causes map[proctree.Identity]cause
}

type timerKey struct {
	process proctree.Identity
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

// newAgeLimiter must come before the workload's start. env is what the workload will get.
func (r *Reaper) newAgeLimiter(options Options, env []string) (*ageLimiter, error) {
	limits := options.ageLimits()
	if len(limits) == 0 {
		return nil, nil
	}
	if !r.tree.HasProc() {
		return nil, fmt.Errorf("cannot find processes for %s: /proc cannot be read; mount it in the container", limits[0].flag())
	}
	r.hooks.addAllRunning()
	a := &ageLimiter{
		ending: r.newEnding(options.Grace), limits: limits, workload: newWorkloadTree(r.tree, env),
		origins:  origin.NewReader("", options.Origin),
		interval: 10 * time.Second, timers: map[timerKey]timer{}, causes: map[proctree.Identity]cause{},
	}
	a.sparing = sparing{keep: options.Keep, hooks: &r.hooks, servesOthers: a.workload.usesHomeOf}
	for _, limit := range limits {
		a.interval = min(a.interval, max(limit.age/10, lookInterval))
	}
	a.lookAt = time.Now().Add(a.interval)
	a.onFirstSignal = a.report
	a.evenUnpinned = true
	return a, nil
}

func (a *ageLimiter) hasNames() bool { return !a.limits[0].isForOrphans() }

func (a *ageLimiter) start(workload int) {
	if a == nil {
		return
	}
	a.quit, a.done = make(chan struct{}), make(chan struct{})
	go func() {
		defer close(a.done)
		for {
			select {
			case <-a.quit:
				return
			case <-time.After(time.Until(a.lookAt)):
				a.look(workload)
				self.DropPages()
			}
		}
	}()
}

// spareOrphans turns the limit on orphans off, when the workload has been asked to stop.
func (a *ageLimiter) spareOrphans() {
	if a != nil {
		a.stopping.Store(true)
	}
}

// stop cuts short the look that is going on, and gives the tree back to the loop.
func (a *ageLimiter) stop() {
	if a != nil {
		close(a.quit)
		<-a.done
	}
}

func (a *ageLimiter) isQuitting() bool {
	select {
	case <-a.quit:
		return true
	default:
		return false
	}
}

// look goes on with the endings that have begun, and begins those that are due.
func (a *ageLimiter) look(workload int) {
	now := time.Now()
	a.workload.beginLook(workload)
	a.lookAt = now.Add(a.interval)
	defer a.noteFailure()
	var ok bool
	a.processes, ok = a.tree.DescendantsInProc(func(p procfs.Process) bool {
		// Only a limit on a name applies below the workload.
		skipsWorkload := p.PID == workload && !a.hasNames()
		return p.Zombie() || skipsWorkload || a.isQuitting()
	})
	if !ok || a.isQuitting() {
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
	// However large the tree is, the looks take at most a fifth of the time.
	if rested := time.Now().Add(4 * time.Since(now)); a.lookAt.Before(rested) {
		a.lookAt = rested
	}
}

// noteFailure warns when the looks begin to fail, and lets the next look try /proc again.
func (a *ageLimiter) noteFailure() {
	fs := a.tree.FS()
	if fs.Failure != nil && !a.procFailed {
		log.Warnf("%s ends nothing while /proc cannot be read: %v", a.limits[0].flag(), adviseOn(fs.Failure))
	}
	a.procFailed = fs.Failure != nil
	fs.Failure = nil
}

// applies reports whether p is under limit. During a stop orphans are not, since they may be the
// workload's own workers. A process that --max-age names still is, since the workload may be waiting for it.
func (a *ageLimiter) applies(limit ageLimit, p procfs.Process) bool {
	if limit.isForOrphans() {
		return a.tree.IsTop(p) && p.PID != a.workload.pid && !a.stopping.Load()
	}
	return hasName(p, limit.name)
}

// checkAge runs the timer of one process under one limit. When the timer is due, the process gets a
// cause to be ended, unless it is spared.
func (a *ageLimiter) checkAge(p procfs.Process, limit ageLimit, now time.Time) {
	id := proctree.Identify(p)
	if _, isEnding := a.causes[id]; isEnding {
		return
	}
	t, running := a.timers[timerKey{id, limit}]
	if !running {
		t.due = now.Add(limit.age)
	} else if reached(t.due, now) {
		reason := a.reasonToSpare(p, limit)
		switch {
		case a.tree.FS().Failure != nil: // What could not be read may be a reason to spare it.
			return
		case reason == "":
			from, _ := a.origins.Of(p.PID) // If the origin cannot be read, the log leaves it out.
			a.causes[id] = cause{ageLimit: limit, origin: from}
			return
		case reason == sharesHome: // Ask again later, when the runs that share the home may have ended.
			t.due = now.Add(limit.age)
		default:
			t.due = never
		}
		log.Infof("sparing %v: %s", p, reason)
	}
	a.timers[timerKey{id, limit}] = timer{t.due, a.round}
	a.lookAt = earliest(a.lookAt, t.due)
}

// reasonToSpare judges a process that has reached a limit, and returns "" if it is to be ended. Whoever
// names a process in --max-age means it, so neither --keep nor a shared GnuPG home spares that process.
func (a *ageLimiter) reasonToSpare(p procfs.Process, limit ageLimit) string {
	const notOurs = "it is not ours to end"
	switch {
	case limit.isForOrphans() && a.isNotOursToEnd(p):
		return notOurs
	case limit.isForOrphans():
		return a.sparing.reason(p)
	case a.workload.mayBeMain(p):
		return "it is the workload, or may be"
	case a.hooks.includes(p):
		return startedByHook
	case unix.Kill(p.PID, 0) == unix.EPERM:
		log.Warnf("cannot end %v for --max-age: it belongs to another user; run both as one user, or grant CAP_KILL", p)
		return notOurs
	}
	return ""
}

// stepEndings sends what is due to the processes that have a cause, and to their descendants.
func (a *ageLimiter) stepEndings(now time.Time) {
	var left []procfs.Process
	causeOf := map[int]cause{}
	for _, p := range a.processes {
		id := proctree.Identify(p)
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
	a.step(left)
	maps.DeleteFunc(a.causes, func(id proctree.Identity, _ cause) bool { return a.known[id] == nil })
	for _, state := range a.known {
		if !reached(state.began.Add(a.grace).Add(killPatience), now) {
			a.lookAt = earliest(a.lookAt, time.Now().Add(lookInterval))
		}
	}
}

// isSurelyNotSpared is false after a failure to read /proc too, since that may have hidden a reason to spare p.
func (a *ageLimiter) isSurelyNotSpared(p procfs.Process) bool {
	return a.sparing.reason(p) == "" && a.tree.FS().Failure == nil
}

// report logs and counts a process that has had its first signal.
func (a *ageLimiter) report(p procfs.Process) {
	c := a.causes[proctree.Identify(p)]
	who := origin.Label(p.String(), c.origin)
	switch {
	case c.isForOrphans() && c.inherited:
		log.Warnf("ending %s, which came from an orphan that was over %v old (--max-orphan-age)", who, c.age)
	case c.isForOrphans():
		a.endedOrphans.Add(1)
		log.Warnf("ending %s, which has been an orphan for over %v (--max-orphan-age); --keep spares it", who, c.age)
	case c.inherited, !hasName(p, c.name): // It may have become another program since it was judged.
		a.endedByName.Add(1)
		log.Warnf("ending %s, which came from a %s that ran for over %v (--max-age)", who, c.name, c.age)
	default:
		a.endedByName.Add(1)
		log.Warnf("ending %s, which has run for over %v (--max-age)", who, c.age)
	}
}

// handOver tells e, the ending of the workload's leftovers, which processes have had SIGTERM already.
func (a *ageLimiter) handOver(e *ending) {
	if a != nil {
		e.known, e.looks = a.known, a.looks
	}
}
