package ending

import (
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/proc"
	"initbox/internal/procfs"
	"initbox/reaper/internal/deadline"
)

// ageLimit is --max-orphan-age if it has no name, and otherwise one --max-age.
type ageLimit struct {
	name string
	age  time.Duration
}

func (a ageLimit) isForOrphans() bool { return a.name == "" }

func (a ageLimit) flag() string {
	if a.isForOrphans() {
		return "--max-orphan-age"
	}
	return "--max-age"
}

// interval is the longest pause between looks that the limit allows.
func (a ageLimit) interval() time.Duration { return min(max(a.age/10, lookInterval), 10*time.Second) }

// ages lists the age limits that are on, with the limit on orphans last.
func (o Limits) ages() (limits []ageLimit) {
	for _, name := range slices.Sorted(maps.Keys(o.MaxAge)) {
		limits = append(limits, ageLimit{name, o.MaxAge[name]})
	}
	limits = append(limits, ageLimit{age: o.MaxOrphanAge})
	return slices.DeleteFunc(limits, func(a ageLimit) bool { return a.age <= 0 })
}

// ages has a timer for each process under each age limit.
type ages struct {
	limits []ageLimit
	timers map[timerKey]timer
	// round counts the looks that could read the tree.
	round int
}

func (a *ages) haveNames() bool { return len(a.limits) > 0 && !a.limits[0].isForOrphans() }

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

func (l *Limiter) checkAges(processes []procfs.Process, now time.Time) {
	l.ages.round++
	for _, p := range processes {
		for _, limit := range l.ages.limits {
			if l.applies(limit, p) && !l.isEnding(p) {
				l.checkAge(p, limit, now)
			}
		}
	}
	// The kernel may leave a child out of its list while others exit, and that must not restart a timer.
	const missesAllowed = 2
	maps.DeleteFunc(l.ages.timers, func(_ timerKey, t timer) bool { return t.round < l.ages.round-missesAllowed })
}

func (l *Limiter) isOrphan(p procfs.Process) bool {
	return p.Parent == l.init.PID && !l.init.MayBeWorkload(p)
}

// mayBeWorkload reports whether p may be the workload. Charts often put one init behind another, and then
// the program that the inner init runs is the workload too.
func (l *Limiter) mayBeWorkload(p procfs.Process) bool {
	if p.Parent == l.init.PID {
		return l.init.MayBeWorkload(p)
	}
	parent, err := l.fs.Process(p.Parent)
	if err != nil {
		return false
	}
	isInit, _ := proc.RecognizeInit(l.fs, parent)
	return isInit && proc.NewInit(l.fs, parent, proc.Known{}).MayBeWorkload(p) && l.mayBeWorkload(parent)
}

// applies reports whether p is under limit. During a stop orphans are not, since they may be the
// workload's own workers. A process that --max-age names still is, since the workload may be waiting for it.
func (l *Limiter) applies(limit ageLimit, p procfs.Process) bool {
	if limit.isForOrphans() {
		return l.isOrphan(p) && !l.stopping.Load()
	}
	return p.HasName(limit.name)
}

// checkAge runs the timer of one process under one limit. When the timer is due, the process is ended,
// unless it is spared.
func (l *Limiter) checkAge(p procfs.Process, limit ageLimit, now time.Time) {
	key := timerKey{proc.Identify(p), limit}
	t, running := l.ages.timers[key]
	if !running {
		t.due = now.Add(limit.age)
	} else if deadline.Reached(t.due, now) {
		reason := l.reasonToSpare(p, limit)
		switch {
		case l.fs.Failure != nil: // What could not be read may be a reason to spare it.
			return
		case reason == "":
			l.end(p, func(p procfs.Process, who string, inherited bool) { limit.report(l.ended, p, who, inherited) })
			return
		case reason == sharesHome: // Ask again later, when the runs that share the home may have ended.
			t.due = now.Add(limit.age)
		default:
			t.due = deadline.Never
		}
		log.Infof("sparing %v: %s", p, reason)
	}
	l.ages.timers[key] = timer{t.due, l.ages.round}
	l.lookAt = deadline.Earliest(l.lookAt, t.due)
}

// reasonToSpare judges a process that has reached a limit, and returns "" if it is to be ended. Whoever
// names a process in --max-age means it, so neither --keep nor a shared GnuPG home spares that process.
func (l *Limiter) reasonToSpare(p procfs.Process, limit ageLimit) string {
	const notOurs = "it is not ours to end"
	switch {
	case limit.isForOrphans() && l.ending.tree.isDenied(p):
		return notOurs
	case limit.isForOrphans():
		return l.sparing.Reason(p)
	case l.mayBeWorkload(p):
		return "it is the workload, or may be"
	case l.init.ComesFromHook(p):
		return startedByHook
	case unix.Kill(p.PID, 0) == unix.EPERM:
		log.Warnf("cannot end %v for --max-age: it belongs to another user; run both as one user, or grant CAP_KILL", p)
		return notOurs
	}
	return ""
}

func (a ageLimit) report(ended *Ended, p procfs.Process, who string, inherited bool) {
	switch {
	case a.isForOrphans() && inherited:
		log.Warnf("ending %s, which came from an orphan that was over %v old (--max-orphan-age)", who, a.age)
	case a.isForOrphans():
		ended.Orphans.Add(1)
		log.Warnf("ending %s, which has been an orphan for over %v (--max-orphan-age); --keep spares it", who, a.age)
	case inherited, !p.HasName(a.name): // It may have become another program since it was judged.
		ended.ByName.Add(1)
		log.Warnf("ending %s, which came from a %s that ran for over %v (--max-age)", who, a.name, a.age)
	default:
		ended.ByName.Add(1)
		log.Warnf("ending %s, which has run for over %v (--max-age)", who, a.age)
	}
}
