package reaper

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/internal/signals"
	"initbox/internal/sys"
	"initbox/internal/text"
	"initbox/reaper/internal/proctree"
)

const (
	// flushTime delays the SIGTERM of a filter such as >(tee log). It ends by itself once its
	// writers have, and would otherwise lose the workload's last lines.
	flushTime = 500 * time.Millisecond
	// settleTime delays that of a process that is running, and may be about to become a filter.
	settleTime = 100 * time.Millisecond
	// killPatience is how long we wait for a process that SIGKILL does not end, as on a hung mount.
	killPatience = 3 * time.Second
)

// standing is all that decides what is due to a process that is being ended.
type standing struct {
	// elapsed is the part of grace that has gone.
	elapsed, grace time.Duration
	// termToKill is how much of grace must be left when the process gets SIGTERM.
	termToKill time.Duration
	// asked is the request to stop that it has had, or 0.
	asked syscall.Signal
	// parentLives says that its parent is being ended too, and may need it for that.
	parentLives bool
	// cleanup marks one that such a parent started meanwhile, as the rm in its trap.
	cleanup bool
	// partlyAsked marks proctree.EveryoneElse when some of the processes that it stands for have had SIGTERM.
	partlyAsked     bool
	running, filter bool
}

// due returns SIGTERM, SIGKILL or 0.
func (s standing) due() syscall.Signal {
	var notBefore time.Duration
	switch {
	case s.elapsed >= s.grace:
		return unix.SIGKILL
	case s.asked == unix.SIGTERM, s.cleanup && s.parentLives:
		return 0
	case s.parentLives, s.asked != 0, s.partlyAsked:
		notBefore = s.grace
	case s.filter:
		notBefore = flushTime
	case s.running:
		notBefore = settleTime
	}
	if s.elapsed < min(notBefore, s.grace-s.termToKill) {
		return 0
	}
	return unix.SIGTERM
}

// progress is how far the ending of one process has come.
type progress struct {
	began                        time.Time
	asked                        syscall.Signal
	cleanup, partlyAsked, killed bool
	// look is the last that found it, and askedIn the one that sent it SIGTERM.
	look, askedIn int
}

func (p *progress) waitsForTerm() bool { return p.asked != unix.SIGTERM && !p.cleanup }

// ending ends processes, parents first, a look at a time.
type ending struct {
	*Reaper
	// grace is the time until SIGKILL: --grace, or what is left of --stop-timeout if that is more.
	grace time.Duration
	// termToKill is half of --grace. No process waits so long for its SIGTERM that it has less time to end.
	termToKill time.Duration
	// began, unless it is zero, is one start for all, so that a tree that keeps forking gains no time.
	began time.Time
	// together, unless it is 0, is a process group whose members do not wait for their parents.
	together int
	// allAsked takes each process of the first look to have had SIGTERM.
	allAsked bool
	// evenUnpinned is for an ending that runs beside the loop, and cannot wait to inherit a grandchild.
	evenUnpinned bool
	// onRequest, if set, hears of each process that gets its first signal.
	onRequest func(procfs.Process)

	known    map[proctree.Identity]*progress
	looks    int
	lastKill time.Time
	// nobodyWaits says that each process of the last look has had its SIGTERM, or is a clean-up that gets none.
	nobodyWaits bool
}

func (r *Reaper) newEnding(grace time.Duration) *ending {
	return &ending{Reaper: r, grace: grace, termToKill: grace / 2, known: map[proctree.Identity]*progress{}}
}

// step sends each of left, where parents come before their children, what is due to it.
func (e *ending) step(left []procfs.Process) {
	now, living := time.Now(), map[int]*progress{}
	e.looks++
	var killed [sys.LastSignal + 1][]procfs.Process
	var waited time.Duration
	for _, p := range left {
		if p.Zombie() {
			continue
		}
		state := e.track(p, living[p.Parent], now)
		living[p.PID] = state
		switch e.decide(p, state, living[p.Parent] != nil, now) {
		case unix.SIGTERM:
			// A stopped process acts on SIGTERM only once it is continued.
			if e.signal(p, state, unix.SIGTERM, unix.SIGCONT) {
				state.asked, state.askedIn = unix.SIGTERM, e.looks
				log.Infof("sent SIGTERM to %v", p)
			}
		case unix.SIGKILL:
			if e.signal(p, state, unix.SIGKILL) && !state.killed {
				state.killed, e.lastKill = true, now
				killed[state.asked], waited = append(killed[state.asked], p), now.Sub(state.began)
			}
		}
	}
	e.nobodyWaits = !slices.ContainsFunc(slices.Collect(maps.Values(living)), (*progress).waitsForTerm)
	maps.DeleteFunc(e.known, func(_ proctree.Identity, state *progress) bool { return state.look < e.looks-1 })
	for asked, processes := range killed {
		warnOfKills(processes, syscall.Signal(asked), waited)
	}
}

func (e *ending) track(p procfs.Process, parent *progress, now time.Time) *progress {
	state := e.known[proctree.Identify(p)]
	if state == nil {
		state = &progress{began: earliest(e.began, now), asked: e.asked.Load().signalTo(p)}
		switch {
		case !e.askedWithProc(p):
		case p.PID == proctree.EveryoneElse && !e.nobodyWaits:
			state.partlyAsked = true
		default:
			state.asked = unix.SIGTERM
		}
		if parent != nil {
			state.began = parent.began
			startedSince := parent.askedIn < e.looks && (e.looks > 1 || p.Started > e.asked.Load().at)
			state.cleanup = parent.cleanup || parent.asked != 0 && startedSince
		}
		if e.allAsked && e.looks == 1 {
			state.asked = unix.SIGTERM
		}
		e.known[proctree.Identify(p)] = state
	}
	state.look = e.looks
	return state
}

// askedWithProc reports whether p, if it was found without /proc, has had SIGTERM while that could be read.
// For EveryoneElse it is enough that any process has.
func (e *ending) askedWithProc(p procfs.Process) bool {
	if p.Started != 0 {
		return false
	}
	for id, state := range e.known {
		if state.asked == unix.SIGTERM && (id.PID == p.PID || p.PID == proctree.EveryoneElse) {
			return true
		}
	}
	return false
}

func (e *ending) decide(p procfs.Process, state *progress, parentLives bool, now time.Time) syscall.Signal {
	together := e.together != 0 && p.Group == e.together && !state.cleanup
	s := standing{
		elapsed: now.Sub(state.began), grace: e.grace, termToKill: e.termToKill,
		asked: state.asked, partlyAsked: state.partlyAsked, cleanup: state.cleanup,
		parentLives: parentLives && !together, running: (p.State == 'R' || p.State == 'D') && !together,
	}
	if s.due() == unix.SIGTERM && s.elapsed < flushTime && !together { // Only then is it worth the reads.
		s.filter = e.tree.IsFilter(p, append(e.callersFiles, procfs.OwnFile(unix.Stdin)))
	}
	return s.due()
}

func (e *ending) signal(p procfs.Process, state *progress, sigs ...syscall.Signal) (sent bool) {
	send := e.tree.Signal
	if e.evenUnpinned {
		send = e.tree.SignalEvenUnpinned
	}
	sent = send(p, sigs...) == nil
	if sent && state.asked == 0 && !state.killed && e.onRequest != nil {
		e.onRequest(p)
	}
	return sent
}

// hopeless reports that SIGKILL has had its time.
func (e *ending) hopeless() bool {
	return passed(e.began.Add(e.grace).Add(killPatience)) && passed(e.lastKill.Add(killPatience))
}

func warnOfKills(processes []procfs.Process, asked syscall.Signal, waited time.Duration) {
	switch {
	case len(processes) == 0:
	case asked == 0:
		log.Warnf("sent SIGKILL to %s: still running when the grace of %v was over", describe(processes), text.Roughly(waited))
	default:
		log.Warnf("sent SIGKILL to %s: still running after %s and a grace of %v", describe(processes), signals.Name(asked), text.Roughly(waited))
	}
}

func alive(processes []procfs.Process) []procfs.Process {
	return slices.DeleteFunc(slices.Clone(processes), procfs.Process.Zombie)
}

// describe names the first few live processes of a list.
func describe(processes []procfs.Process) string {
	const most = 10
	live := alive(processes)
	var names []string
	for _, p := range live[:min(most, len(live))] {
		names = append(names, p.String())
	}
	if len(live) > most {
		names = append(names, fmt.Sprintf("and %d more", len(live)-most))
	}
	return strings.Join(names, ", ")
}
