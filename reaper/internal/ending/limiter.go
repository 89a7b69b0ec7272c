package ending

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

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

// Limits are the settings of a Limiter, which reaper.Options describes.
type Limits struct {
	MaxOrphanAge   time.Duration
	MaxAge         map[string]time.Duration
	StuckAfter     time.Duration
	RestartIfStuck func(workload string, env []string) bool
	Grace          time.Duration
	Origin         string
}

// AreOn reports whether any limit is set.
func (o Limits) AreOn() bool { return o.StuckAfter > 0 || len(o.ages()) > 0 }

// Ended counts what was ended: orphans for their age, processes for a limit on a name, and stuck jobs.
type Ended struct{ Orphans, ByName, Stuck atomic.Uint64 }

// Limiter ends the processes that have reached an age limit, and the jobs that are stuck, with their
// children. A nil Limiter does nothing.
//
// The kernel announces neither a new orphan nor a new name, so the limiter looks at the tree again and
// again, and a time counts from the first look that finds the process. An ending may thus be late, but
// never early. The looks run on a goroutine of their own, so that a slow or stalled look holds up no signal.
type Limiter struct {
	ending  ending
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

	ages  ages
	stuck stuckJobs
	// causes has an entry for each process that is being ended.
	causes map[proc.Identity]cause

	// stopping says that the workload has been asked to stop.
	stopping atomic.Bool
	// The goroutine in running makes the looks, until quit cancels ctx.
	running sync.WaitGroup
	ctx     context.Context
	quit    context.CancelFunc
	// procFailed says that the last look could not read /proc.
	procFailed bool
	// interval is the longest pause between looks, and so how late a time may begin to count.
	interval time.Duration
	lookAt   time.Time
}

// cause is why a process is ended.
type cause struct {
	// report logs and counts a process, which it calls who, at its first signal.
	report func(p procfs.Process, who string, inherited bool)
	// inherited says that it is an ancestor which has reached the limit.
	inherited bool
	// origin is the value of --origin's variable in the process that has reached the limit, if it is known.
	origin string
}

// NewLimiter returns nil if no limit is set. env is what the workload will get.
func NewLimiter(tree *Tree, limits Limits, env []string, ended *Ended) (*Limiter, error) {
	if !limits.AreOn() {
		return nil, nil
	}
	fs := tree.loop.FS
	l := &Limiter{
		fs: fs, origins: origin.NewReader("", limits.Origin), ended: ended, causes: map[proc.Identity]cause{},
		firstHome: gnupg.HomeIn(env).From(fs.WorkingDirectory(procfs.Self)),
		ages:      ages{limits: limits.ages(), timers: map[timerKey]timer{}}, stuck: newStuckJobs(limits, env),
	}
	// A preset sets --stuck-after unasked, so that limit must not refuse a start which tini would make.
	if len(l.ages.limits) > 0 && proc.CheckProc(fs) != nil {
		return nil, fmt.Errorf("cannot find processes for %s: /proc cannot be read; mount it in the container", l.flag())
	}
	l.ending = ending{Policy: Policy{Grace: limits.Grace, OnFirstSignal: l.report}, tree: tree, besideLoop: true}
	l.interval = l.stuck.interval
	for _, limit := range l.ages.limits {
		l.interval = min(l.interval, limit.interval())
	}
	return l, nil
}

// flag names one of the limits that are on.
func (l *Limiter) flag() string {
	if len(l.ages.limits) == 0 {
		return "--stuck-after"
	}
	return l.ages.limits[0].flag()
}

// Start begins the looks, when the workload has started. Until Stop, nobody else may use the tree or the loop's FS.
// If a stuck job calls for a restart, the Limiter calls restart, and looks no more.
func (l *Limiter) Start(known proc.Known, restart func(Restart)) {
	if l == nil {
		return
	}
	l.init, l.stuck.program = proc.OwnInit(l.fs, known), known.Program
	l.sparing = Sparing{Keep: known.Keep, ServesOthers: l.usesHomeOf, ComesFromHook: l.init.ComesFromHook}
	l.ctx, l.quit = context.WithCancel(context.Background())
	l.lookAt = time.Now().Add(l.interval)
	l.running.Go(func() {
		for l.pause() {
			if needed := l.look(); needed != nil {
				restart(*needed)
				return
			}
			self.DropPages()
		}
	})
}

// pause waits for the next look, and reports false if the Limiter is to quit.
func (l *Limiter) pause() bool {
	began := time.Now()
	select {
	case <-l.ctx.Done():
		return false
	case <-time.After(l.lookAt.Sub(began)):
		l.stuck.passed += proc.Unfrozen(max(l.lookAt.Sub(began), 0), time.Since(began))
		return true
	}
}

// NoteStop says that the workload has been asked to stop. That turns off the limit on orphans, and restarts.
func (l *Limiter) NoteStop() {
	if l != nil {
		l.stopping.Store(true)
	}
}

// Stop cuts short the look that is going on, and gives the tree back to the loop.
func (l *Limiter) Stop() {
	if l != nil {
		l.quit()
		l.running.Wait()
	}
}

func (l *Limiter) isQuitting() bool { return l.ctx.Err() != nil }

// look goes on with the endings that have begun, and begins those that are due. It returns nil unless a restart is needed.
func (l *Limiter) look() *Restart {
	now, cpuBefore := time.Now(), sys.CPUTime()
	l.homesInUse = nil
	l.lookAt = now.Add(l.interval)
	var restart *Restart
	var err error
	checksJobs := l.stuck.After > 0 && l.stuck.passed >= l.stuck.interval
	if checksJobs {
		restart, err = l.checkJobs()
	} else if l.stuck.After > 0 {
		l.lookAt = deadline.Earliest(l.lookAt, now.Add(l.stuck.interval-l.stuck.passed))
	}
	checksAges := len(l.ages.limits) > 0 || len(l.causes) > 0
	if checksAges && restart == nil && err == nil {
		err = l.checkAgesAndStep(now)
	}
	if checksJobs || checksAges { // A look that has read nothing does not show that /proc is back.
		l.noteFailure(err)
	}
	// However large the tree is, the looks take at most a fifth of a processor.
	rested := time.Now().Add(4 * (sys.CPUTime() - cpuBefore))
	if l.lookAt.Before(rested) {
		l.lookAt = rested
	}
	return restart
}

func (l *Limiter) checkAgesAndStep(now time.Time) error {
	// The limit on orphans never applies below the workload.
	skipsWorkload := !l.ages.haveNames() && (l.stuck.After == 0 || len(l.causes) == 0)
	processes, err := proc.Descendants(l.fs, proc.Search{Root: l.init.PID, Skip: func(p procfs.Process) bool {
		return p.Zombie() || skipsWorkload && p.PID == l.ending.tree.command.PID || l.isQuitting()
	}})
	if err != nil || l.isQuitting() {
		return err
	}
	l.checkAges(processes, now)
	if len(l.causes) > 0 {
		l.stepEndings(processes, now)
	}
	return nil
}

// noteFailure warns when the looks begin to fail, and lets the next look try /proc again.
func (l *Limiter) noteFailure(ofList error) {
	failure := cmp.Or(ofList, l.fs.Failure)
	if failure != nil && !l.procFailed {
		log.Warnf("%s ends nothing while /proc cannot be read: %v", l.flag(), adviseOn(failure))
	}
	l.procFailed = failure != nil
	l.fs.Failure = nil
}

// end begins the ending of p and its descendants.
// A child that is forked just as its parent is ended can escape, and becomes an orphan.
func (l *Limiter) end(p procfs.Process, report func(p procfs.Process, who string, inherited bool)) {
	from, _ := l.origins.Of(p.PID) // If the origin cannot be read, the log leaves it out.
	l.causes[proc.Identify(p)] = cause{report: report, origin: from}
}

func (l *Limiter) isEnding(p procfs.Process) bool {
	_, hasCause := l.causes[proc.Identify(p)]
	return hasCause
}

// stepEndings sends what is due to the processes that have a cause, and to their descendants.
func (l *Limiter) stepEndings(processes []procfs.Process, now time.Time) {
	var left []procfs.Process
	causeOf := map[int]cause{}
	for _, p := range processes {
		parentsCause, parentEnds := causeOf[p.Parent]
		if parentEnds && !l.isEnding(p) && !l.mayBeSpared(p) {
			parentsCause.inherited = true
			l.causes[proc.Identify(p)] = parentsCause
		}
		if l.isEnding(p) {
			left = append(left, p)
			causeOf[p.PID] = l.causes[proc.Identify(p)]
		}
	}
	l.ending.step(left)
	tree := l.ending.tree
	maps.DeleteFunc(l.causes, func(id proc.Identity, _ cause) bool { return tree.progress[id] == nil })
	if len(l.causes) == 0 {
		tree.pipes.release()
	}
	for _, p := range tree.progress {
		if !deadline.Reached(p.began.Add(l.ending.Grace).Add(spawn.KillPatience), now) {
			l.lookAt = deadline.Earliest(l.lookAt, time.Now().Add(lookInterval))
		}
	}
}

// mayBeSpared is true after a failure to read /proc too, since that may have hidden a reason to spare p.
func (l *Limiter) mayBeSpared(p procfs.Process) bool {
	return l.sparing.Reason(p) != "" || l.fs.Failure != nil
}

func (l *Limiter) report(p procfs.Process) {
	c := l.causes[proc.Identify(p)]
	c.report(p, origin.Label(p.String(), c.origin), c.inherited)
}
