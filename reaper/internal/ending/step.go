package ending

import (
	"cmp"
	"maps"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/proc"
	"initbox/internal/procfs"
	"initbox/internal/sys"
	"initbox/reaper/internal/deadline"
)

// ending is a Policy at work. Each look at the tree is followed by one step.
type ending struct {
	Policy
	tree *Tree
	// began, unless it is zero, is when the grace began for every process, so that a tree that keeps forking gains no time.
	began time.Time
	// besideLoop says that another goroutine reaps, so that even a child's PID may be reused at any moment.
	besideLoop bool
	// lastPending is when a process last had its first SIGKILL, or was still awaited.
	lastPending time.Time
	// overdue are the processes that the last step has found awaited past the grace, and warned says that
	// the log has named such processes.
	overdue []*progress
	warned  bool
}

// progress is how far the ending of one process has come.
type progress struct {
	// Process is from the last step that found it. parent is nil unless that step found the parent too.
	procfs.Process
	parent *progress
	// foundIn and lastIn number the first and the last step that found the process.
	foundIn, lastIn int
	// justAsked says that the process has had SIGTERM since it was last read.
	justAsked bool

	began                                 time.Time
	asked                                 syscall.Signal
	cleanup, partlyAsked, awaited, killed bool
	// askedAt is the tick of the request to stop, if it has had one.
	askedAt int
	// ignoresRequest says that the process ignored SIGTERM when it was asked, or does now if it has not been.
	// It does not change when a handler goes on to ignore further signals.
	ignoresRequest bool
	// fedAt is when the process was last found to filter the output of an awaited process.
	fedAt time.Time
	// pipes are as the step numbered pipesIn found them.
	pipes   proc.OpenFiles
	pipesIn int
}

// step sends each process the signal that is due to it. In left, parents must come before their children.
func (e *ending) step(left []procfs.Process) {
	t := e.tree
	t.steps++
	living := e.trackAll(left)
	e.holdPipes(living)
	t.pipes.drain(t.root())

	now := time.Now()
	for p := range filtersOfAwaited(living) {
		p.fedAt = now
	}
	var killed []*progress
	e.overdue = nil
	for _, p := range living {
		switch e.decide(p, now) {
		case unix.SIGTERM:
			e.ask(p)
		case unix.SIGKILL:
			if e.signal(p, unix.SIGKILL) && !p.killed && !p.Dying {
				p.killed = true
				e.lastPending = now
				killed = append(killed, p)
			}
		}
		if p.awaited && now.Sub(p.began) >= e.Grace {
			e.lastPending = now
			e.overdue = append(e.overdue, p)
		}
	}
	warnOfKills(killed, now)
	if len(e.overdue) > 0 && !e.warned {
		e.warned = true
		log.Warnf("still waiting for %s to act on the request to stop; --stop-timeout sets a limit", describe(e.overdue))
	}
	// The kernel may leave a process out of one look, so it is forgotten only after two.
	maps.DeleteFunc(t.progress, func(_ proc.Identity, p *progress) bool { return p.lastIn < t.steps-1 })
}

// trackAll returns the progress of each living process, and begins it for those that are new.
func (e *ending) trackAll(left []procfs.Process) (living []*progress) {
	t := e.tree
	byPID := map[int]*progress{}
	for _, process := range left {
		if process.Zombie() {
			continue
		}
		parent := byPID[process.Parent]
		p := t.progress[proc.Identify(process)]
		if p == nil {
			p = e.begin(process, parent)
			t.progress[proc.Identify(process)] = p
		}
		p.Process, p.parent, p.lastIn, p.justAsked = process, parent, t.steps, false
		p.ignoresRequest = p.IgnoresTerm && (p.asked == 0 || p.ignoresRequest || p.foundIn == t.steps)
		p.awaited = e.WaitsForHandlers && !p.Dying && (p.mayHandleTerm() || parent != nil && parent.awaited)
		byPID[p.PID] = p
		living = append(living, p)
	}
	return living
}

// mayHandleTerm reports whether p may be acting on SIGTERM, or will when it gets one.
//
// A process that has survived SIGTERM needs no handler to count, since many a server takes its handler away
// at the first signal. The exception is a process that was asked just after its fork. It may have lost the
// signal to the handler that it had from its shell, and may now run a program that knows of no request.
func (p *progress) mayHandleTerm() bool {
	const moment = int(250 * time.Millisecond / sys.Tick)
	mayHaveLostIt := p.asked != 0 && p.askedAt-p.Started < moment && !p.TakesTerm && !p.IgnoresTerm
	isStopped := p.asked == unix.SIGTERM && p.State == 'T'
	return !p.Unseen() && !p.ignoresRequest && !mayHaveLostIt && !isStopped
}

// repeat passes a further signal on to the processes that are awaited past the grace, as if each were the workload.
func (e *ending) repeat(sig syscall.Signal) {
	for _, p := range e.overdue {
		if p.asked != 0 && p.parent == nil {
			e.signal(p, sig)
		}
	}
}

func (e *ending) begin(process procfs.Process, parent *progress) *progress {
	t := e.tree
	request := t.command.Request()
	p := &progress{began: deadline.Earliest(e.began, time.Now()), asked: request.SignalTo(process), askedAt: request.Tick, foundIn: t.steps}
	if parent != nil {
		p.began = parent.began
		isNew := parent.foundIn < t.steps || request.CameBefore(process)
		p.cleanup = parent.cleanup || parent.asked != 0 && isNew
	}
	if process.PID < 0 {
		p.asked, p.partlyAsked = t.askedOfStandIn(process.PID)
	}
	if e.AllAsked && t.steps == 1 {
		p.asked = unix.SIGTERM
	}
	return p
}

// askedOfStandIn returns the request that all behind a stand-in have had, or else whether some have had SIGTERM.
func (t *Tree) askedOfStandIn(target int) (all syscall.Signal, some bool) {
	anyWaits := false
	for _, p := range t.progress {
		some = some || p.asked == unix.SIGTERM
		anyWaits = anyWaits || p.asked != unix.SIGTERM && !p.cleanup
	}
	request := t.command.Request()
	switch {
	case some && !anyWaits:
		return unix.SIGTERM, false
	case request.ToGroup && target == -t.command.PID:
		return request.Signal, some
	}
	return 0, some || request.ToGroup
}

func (e *ending) decide(p *progress, now time.Time) syscall.Signal {
	atOnce := e.GroupAtOnce != 0 && p.Group == e.GroupAtOnce && !p.cleanup
	s := situation{
		elapsed: now.Sub(p.began), grace: e.Grace, termToKill: cmp.Or(e.TermToKill, e.Grace/2),
		asked: p.asked, partlyAsked: p.partlyAsked, cleanup: p.cleanup, awaited: p.awaited,
		running:        (p.State == 'R' || p.State == 'D') && !atOnce,
		filtersAwaited: now.Sub(p.fedAt) < flushTime && !atOnce,
	}
	s.parentLives = !atOnce && p.parent != nil && !e.isDying(p.parent)
	// Telling a filter takes many reads of /proc, so ask only when the answer could delay a SIGTERM.
	if s.due() == unix.SIGTERM && !atOnce {
		s.filter = e.hasInput(p)
	}
	return s.due()
}

// isDying reads a parent again after its SIGTERM. If that signal was fatal, the children need not wait for
// the next look, and so a chain of any length ends in one step.
func (e *ending) isDying(parent *progress) bool {
	if parent.justAsked {
		parent.justAsked = false
		now, err := e.tree.loop.FS.Process(parent.PID)
		parent.Dying = err == unix.ENOENT || err == unix.ESRCH || now.Dying || now.Zombie()
	}
	return parent.Dying
}

func (e *ending) ask(p *progress) {
	// A stopped process acts on SIGTERM only once it is continued.
	if e.signal(p, unix.SIGTERM, unix.SIGCONT) {
		p.asked, p.askedAt, p.justAsked = unix.SIGTERM, sys.Ticks(), true
		log.Infof("sent SIGTERM to %v", p.Process)
	}
}

func (e *ending) signal(p *progress, sigs ...syscall.Signal) (sent bool) {
	e.holdInputs(p)
	sent = e.tree.signal(p.Process, e.besideLoop, sigs...) == nil
	if sent && p.asked == 0 && !p.killed && e.OnFirstSignal != nil {
		e.OnFirstSignal(p.Process)
	}
	return sent
}
