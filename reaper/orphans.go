package reaper

import (
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/environ"
	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/reaper/internal/proctree"
)

// hookMark is a variable that each hook has, and the workload does not.
const hookMark = "INITBOX_ENV"

// orphanLimit ends orphans of a certain age, with their children. A nil one ends none.
//
// Nothing announces an orphan, so its age counts from the first look that finds it, and is never
// taken for more than it is. A look that finds none to end allocates nothing.
type orphanLimit struct {
	*ending
	maxAge time.Duration
	keep   []string
	lookAt time.Time
	// orphans are our children, but for the workload.
	orphans map[proctree.Identity]orphan
	// hookSessions are those that the hooks' daemons have made.
	hookSessions []int
	round        int
}

type orphan struct {
	since  time.Time
	spared bool
	// round is the last look that found it.
	round int
}

// limitOrphans must come before the workload's start, when all that is there comes from hooks.
func (r *Reaper) limitOrphans(options Options) (*orphanLimit, error) {
	if options.MaxOrphanAge == 0 {
		return nil, nil
	}
	if !r.tree.HasProc() {
		return nil, errors.New("cannot find orphans for --max-orphan-age: /proc cannot be read; mount it in the container")
	}
	l := &orphanLimit{
		ending: r.newEnding(options.Grace), maxAge: options.MaxOrphanAge, keep: options.Keep,
		orphans: map[proctree.Identity]orphan{},
	}
	l.lookAt, l.onRequest = time.Now().Add(l.interval()), l.report
	ours, _ := unix.Getsid(0)
	for _, p := range r.tree.Descendants(nobody) {
		l.orphans[proctree.Identify(p)] = orphan{spared: true}
		if p.Session != ours {
			l.hookSessions = append(l.hookSessions, p.Session)
		}
	}
	return l, nil
}

// interval is how late an orphan's age may begin to count.
func (l *orphanLimit) interval() time.Duration {
	return min(max(l.maxAge/10, lookInterval), 10*time.Second)
}

func (l *orphanLimit) nextLook() time.Time {
	if l == nil {
		return never
	}
	return l.lookAt
}

// look goes on with the endings that have begun, and begins more unless the workload is stopping.
func (l *orphanLimit) look(workload int, stopping bool) {
	now, anyOverdue := time.Now(), false
	l.round++
	l.lookAt = now.Add(l.interval())
	l.tree.EachChild(func(p procfs.Process) {
		if p.PID == workload || p.Zombie() {
			return
		}
		o := l.update(p, now)
		if anyOverdue = anyOverdue || l.isOverdue(p, now); !o.spared && !reached(o.since.Add(l.maxAge), now) {
			l.lookAt = earliest(l.lookAt, o.since.Add(l.maxAge))
		}
	})
	maps.DeleteFunc(l.orphans, func(_ proctree.Identity, o orphan) bool { return o.round != l.round })
	if (!anyOverdue || stopping) && len(l.known) == 0 {
		return
	}
	l.step(l.tree.Descendants(func(p procfs.Process) bool {
		ending := l.known[proctree.Identify(p)] != nil
		return !ending && (hasName(p, l.keep) || l.tree.IsTop(p) && (stopping || !l.isOverdue(p, now)))
	}))
	for _, state := range l.known {
		if !reached(state.began.Add(l.grace+killPatience), now) {
			l.lookAt = earliest(l.lookAt, time.Now().Add(lookInterval))
		}
	}
}

func (l *orphanLimit) update(p procfs.Process, now time.Time) orphan {
	id := proctree.Identify(p)
	o, known := l.orphans[id]
	if !known {
		o.since = now
	}
	if o.round = l.round; !o.spared && reached(o.since.Add(l.maxAge), now) && l.known[id] == nil {
		o.spared = hasName(p, l.keep) || l.isUntouchable(p) || l.comesFromHook(p)
	}
	l.orphans[id] = o
	return o
}

func (l *orphanLimit) isOverdue(p procfs.Process, now time.Time) bool {
	o, known := l.orphans[proctree.Identify(p)]
	return known && !o.spared && reached(o.since.Add(l.maxAge), now)
}

// comesFromHook also knows a daemon that detached itself only after the workload had started.
func (l *orphanLimit) comesFromHook(p procfs.Process) bool {
	if len(l.hookGroups) == 0 {
		return false
	}
	if slices.Contains(l.hookGroups, p.Group) || slices.Contains(l.hookSessions, p.Session) {
		return true
	}
	env, _ := l.tree.FS().Environment(p.PID)
	return environ.Env(env).Get(hookMark) != ""
}

func (l *orphanLimit) report(p procfs.Process) {
	if !l.isOverdue(p, time.Now()) {
		log.Warnf("ending %v, which came from an orphan that was over %v old (--max-orphan-age)", p, l.maxAge)
		return
	}
	l.ended.Add(1)
	log.Warnf("ending %v, which has been an orphan for over %v (--max-orphan-age); --keep spares it", p, l.maxAge)
}

// handOver tells the last ending who has had SIGTERM.
func (l *orphanLimit) handOver(e *ending) {
	if l != nil {
		e.known, e.looks = l.known, l.looks
	}
}

// hasName reports whether p has one of names, as far as the kernel keeps that.
func hasName(p procfs.Process, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return p.Name == name[:min(len(name), procfs.NameLength)] })
}
