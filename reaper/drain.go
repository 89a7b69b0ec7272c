package reaper

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/reaper/internal/proctree"
)

const (
	// lookInterval paces the search for changes that no SIGCHLD announces.
	lookInterval = 20 * time.Millisecond
	// flushTime delays the SIGTERM of a filter such as >(tee log). It ends by itself once its
	// writers have, and would otherwise lose the workload's last lines.
	flushTime = 500 * time.Millisecond
	// killPatience is how long we wait for a process that SIGKILL does not end, as on a hung mount.
	killPatience = 3 * time.Second
)

// Drain sends SIGTERM to all our descendants and returns as soon as they are gone, with SIGKILL
// for those that take longer than grace.
func (r *Reaper) Drain(grace time.Duration) {
	(&sweep{Reaper: r, grace: grace}).run()
}

// sweep ends a tree of processes.
type sweep struct {
	*Reaper
	grace time.Duration
	// keep, if set, picks processes to spare with their children.
	keep func(procfs.Process) bool
	// holdOff delays the first signal.
	holdOff time.Duration
	// linger, if set, gives time to those that may still be writing the output.
	linger *linger

	doomed map[identity]*sentence
	// killAt is the deadline of a process that is doomed now. Only a reprieve moves it, so a tree
	// that keeps forking gains no time.
	killAt time.Time
	// lastKill is when SIGKILL last went to a process for the first time.
	lastKill time.Time
}

// sentence is how far the ending of one process has come.
type sentence struct {
	termAt, killAt time.Time
	// cleanup marks a process that a doomed parent started, such as the rm in its trap. It gets no
	// SIGTERM of its own while that parent lives.
	cleanup        bool
	termed, killed bool
}

func (s *sweep) run() {
	s.doomed, s.killAt = map[identity]*sentence{}, time.Now().Add(s.holdOff+s.grace)
	begin := time.Now().Add(s.holdOff)
	for s.reap(); proctree.HasChildren(); {
		left := s.list()
		if len(left) == 0 {
			return
		}
		if passed(begin) {
			s.sentence(left)
		}
		next := time.Now().Add(lookInterval)
		for _, p := range left {
			if sentence := s.doomed[identify(p)]; sentence != nil {
				next = earliest(next, s.carryOut(p, sentence))
			}
		}
		if passed(s.killAt.Add(killPatience)) && passed(s.lastKill.Add(killPatience)) {
			log.Warnf("leaving behind what SIGKILL did not end: %s", describe(left))
			return
		}
		if sig := s.wait(next, nil); s.linger != nil {
			s.linger.notice(sig)
		}
	}
}

func (s *sweep) list() []procfs.Process { return s.tree.Descendants(s.spares) }

func (s *sweep) spares(p procfs.Process) bool {
	if s.untouchable[identify(p)] || s.keep != nil && s.keep(p) {
		return true
	}
	// Waiting for a process that we may not signal, such as a root hook's daemon after --user,
	// would only delay our exit.
	if s.tree.IsChild(p) && !p.Zombie() && s.tree.Signal(p, 0) == unix.EPERM {
		if os.Getpid() != 1 {
			log.Warnf("leaving behind %v, which belongs to another user", p)
		}
		s.untouchable[identify(p)] = true
		return true
	}
	return false
}

// sentence dooms the processes that are new in left, but for those that get a reprieve.
func (s *sweep) sentence(left []procfs.Process) {
	var fresh []procfs.Process
	earlier := map[int]*sentence{} // By PID.
	for _, p := range left {
		if earlier[p.PID] = s.doomed[identify(p)]; earlier[p.PID] == nil {
			fresh = append(fresh, p)
		}
	}
	if s.linger != nil {
		var reprieved bool
		if fresh, reprieved = s.linger.sift(fresh, s.list); reprieved {
			s.killAt = time.Now().Add(lookInterval + s.grace)
		}
	}
	for _, p := range fresh {
		verdict := &sentence{termAt: time.Now(), killAt: s.killAt}
		if s.tree.IsFilter(p) {
			verdict.termAt = verdict.termAt.Add(min(flushTime, time.Until(s.killAt)/2))
		}
		if earlier[p.Parent] != nil {
			verdict.cleanup, earlier[p.PID] = true, verdict
		}
		s.doomed[identify(p)] = verdict
	}
}

// carryOut sends p what is due to it, and returns when the next thing will be.
func (s *sweep) carryOut(p procfs.Process, sentence *sentence) time.Time {
	if p.Zombie() {
		return never
	}
	if !passed(sentence.termAt) {
		return sentence.termAt
	}
	if !sentence.termed && (!sentence.cleanup || s.tree.IsChild(p)) {
		// A stopped process acts on SIGTERM only once it is continued.
		if sentence.termed = s.tree.Signal(p, unix.SIGTERM, unix.SIGCONT) == nil; sentence.termed {
			log.Infof("sent SIGTERM to %v", p)
		}
	}
	if !passed(sentence.killAt) {
		return sentence.killAt
	}
	if s.tree.Signal(p, unix.SIGKILL) == nil && !sentence.killed {
		sentence.killed, s.lastKill = true, time.Now()
		log.Infof("sent SIGKILL to %v", p)
	}
	return never
}

// describe names the first few live processes of a list.
func describe(processes []procfs.Process) string {
	const most = 10
	live := slices.DeleteFunc(slices.Clone(processes), procfs.Process.Zombie)
	var names []string
	for _, p := range live[:min(most, len(live))] {
		names = append(names, p.String())
	}
	if len(live) > most {
		names = append(names, fmt.Sprintf("and %d more", len(live)-most))
	}
	return strings.Join(names, ", ")
}
