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
	// flushTime delays the SIGTERM of a filter such as >(tee log). A filter ends by itself once its
	// writers have ended, and would otherwise lose the workload's last lines.
	flushTime = 500 * time.Millisecond
	// settleTime delays the SIGTERM of a process that is running, and may be about to become a filter.
	settleTime = 100 * time.Millisecond
	// killPatience is how long we wait for a process that SIGKILL does not end, as on a hung mount.
	killPatience = 3 * time.Second
)

// endingState holds all that decides which signal is due to a process that is being ended.
type endingState struct {
	// elapsed is the part of grace that has gone.
	elapsed, grace time.Duration
	// termToKill is how much of grace must be left when the process gets SIGTERM.
	termToKill time.Duration
	// asked is the request to stop that the process has had, or 0.
	asked syscall.Signal
	// parentLives says that the parent is still being ended, and may need this process to shut down.
	parentLives bool
	// cleanup marks a process that its parent started after being asked to stop, such as the rm in a trap.
	cleanup bool
	// partlyAsked marks proctree.EveryoneElse when some of the processes that it stands for have had SIGTERM.
	partlyAsked bool
	// running says that the process is not asleep, and filter that it reads what another process writes.
	running, filter bool
}

// due returns SIGTERM, SIGKILL or 0.
func (s endingState) due() syscall.Signal {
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
	// look numbers the last look that found the process, and askedIn the look that sent it SIGTERM.
	look, askedIn int
}

func (p *progress) waitsForTerm() bool { return p.asked != unix.SIGTERM && !p.cleanup }

// ending ends a set of processes, parents first. Each look at the tree is followed by one step.
type ending struct {
	*Reaper
	// grace is the time until SIGKILL: --grace, or what is left of --stop-timeout if more of it is left.
	grace time.Duration
	// termToKill is half of --grace. No process waits so long for its SIGTERM that it has less time to end.
	termToKill time.Duration
	// began, unless it is zero, is when the grace began for every process, so that a tree that keeps forking gains no time.
	began time.Time
	// groupAtOnce, unless it is 0, is a process group whose members get SIGTERM without waiting for their parents.
	groupAtOnce int
	// allAsked says that each process of the first look has had SIGTERM already.
	allAsked bool
	// evenUnpinned signals a grandchild even where there are no pidfds. It is for an ending that runs
	// beside the loop, and so cannot wait to inherit the grandchild.
	evenUnpinned bool
	// onFirstSignal, if set, is called for each process that gets its first signal.
	onFirstSignal func(procfs.Process)

	known    map[proctree.Identity]*progress
	looks    int
	lastKill time.Time
	// nobodyWaits says that each process of the last look has had its SIGTERM, or is a clean-up that gets none.
	nobodyWaits bool
}

func (r *Reaper) newEnding(grace time.Duration) *ending {
	return &ending{Reaper: r, grace: grace, termToKill: grace / 2, known: map[proctree.Identity]*progress{}}
}

// step sends each process the signal that is due to it. In left, parents must come before their children.
func (e *ending) step(left []procfs.Process) {
	now := time.Now()
	living := map[int]*progress{}
	e.looks++
	var killed [sys.LastSignal + 1][]procfs.Process // By the request to stop that they had before.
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
				state.asked = unix.SIGTERM
				state.askedIn = e.looks
				log.Infof("sent SIGTERM to %v", p)
			}
		case unix.SIGKILL:
			if e.signal(p, state, unix.SIGKILL) && !state.killed {
				state.killed = true
				e.lastKill = now
				killed[state.asked] = append(killed[state.asked], p)
				waited = now.Sub(state.began)
			}
		}
	}
	e.nobodyWaits = !slices.ContainsFunc(slices.Collect(maps.Values(living)), (*progress).waitsForTerm)
	maps.DeleteFunc(e.known, func(_ proctree.Identity, state *progress) bool { return state.look < e.looks-1 })
	for asked, processes := range killed {
		warnOfKills(processes, syscall.Signal(asked), waited)
	}
}

// track returns the progress of p, and begins it if p is new. parent is nil unless p's parent is being ended too.
func (e *ending) track(p procfs.Process, parent *progress, now time.Time) *progress {
	state := e.known[proctree.Identify(p)]
	if state == nil {
		state = &progress{began: earliest(e.began, now), asked: e.sentRequest.Load().signalTo(p)}
		switch {
		case !e.askedWithProc(p):
		case p.PID == proctree.EveryoneElse && !e.nobodyWaits:
			state.partlyAsked = true
		default:
			state.asked = unix.SIGTERM
		}
		if parent != nil {
			state.began = parent.began
			// A process is new if an earlier look has missed it, or if it is younger than the forwarded request.
			isNew := e.looks > 1 || p.Started > e.sentRequest.Load().at
			parentWasAsked := parent.asked != 0 && parent.askedIn < e.looks
			state.cleanup = parent.cleanup || parentWasAsked && isNew
		}
		if e.allAsked && e.looks == 1 {
			state.asked = unix.SIGTERM
		}
		e.known[proctree.Identify(p)] = state
	}
	state.look = e.looks
	return state
}

// askedWithProc reports whether p was found without /proc, and had SIGTERM while /proc could still be read.
// For EveryoneElse it is enough that any process had SIGTERM.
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
	atOnce := e.groupAtOnce != 0 && p.Group == e.groupAtOnce && !state.cleanup
	s := endingState{
		elapsed: now.Sub(state.began), grace: e.grace, termToKill: e.termToKill,
		asked: state.asked, partlyAsked: state.partlyAsked, cleanup: state.cleanup,
		parentLives: parentLives && !atOnce, running: (p.State == 'R' || p.State == 'D') && !atOnce,
	}
	// Telling a filter takes many reads of /proc, so ask only when the answer could delay a SIGTERM.
	if s.due() == unix.SIGTERM && s.elapsed < flushTime && !atOnce {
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
	if sent && state.asked == 0 && !state.killed && e.onFirstSignal != nil {
		e.onFirstSignal(p)
	}
	return sent
}

// killHasFailed reports whether the processes that are left have outlived SIGKILL by killPatience.
func (e *ending) killHasFailed() bool {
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
