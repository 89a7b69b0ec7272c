package reaper

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/internal/sys"
	"initbox/reaper/internal/proctree"
)

// lookInterval is the longest pause in the search for changes that no SIGCHLD announces.
const lookInterval = 20 * time.Millisecond

// Drain sends SIGTERM to all our descendants, parents first, and returns as soon as they are gone,
// with SIGKILL for those that take longer than grace.
func (r *Reaper) Drain(grace time.Duration) {
	err := r.exclusively(func() error {
		e := r.newEnding(grace)
		e.groupAtOnce = r.stuckHook // A shell runs its trap only when its foreground child has ended.
		r.drain(e)
		return nil
	})
	if err != nil {
		log.Errorf("%v", err)
	}
	readyToExit()
}

func (r *Reaper) drain(e *ending) {
	r.tree.FS().Failure = nil // An earlier failure to read /proc may have passed.
	e.run(func() (left []procfs.Process, done bool) {
		r.reap(nil)
		if sys.HasChildren() {
			left = r.descendants(r.isNotOursToEnd)
		}
		return left, len(left) == 0
	}, func(deadline time.Time) { r.wait(nil, deadline) })
}

// descendants lists the tree. It warns, once, if /proc cannot be read.
func (r *Reaper) descendants(spare func(procfs.Process) bool) []procfs.Process {
	found := r.tree.Descendants(spare)
	if failure := r.tree.FS().Failure; failure != nil && len(found) > 0 && !r.warnedOfProc {
		r.warnedOfProc = true
		log.Warnf("cannot look at the leftovers, so none is spared and any may hold the output: %v", adviseOn(failure))
	}
	return found
}

// adviseOn adds the way out to a failure to read /proc.
func adviseOn(failure error) error {
	if failure == unix.EMFILE {
		return fmt.Errorf("%w; raise the limit (ulimit -n)", failure)
	}
	return failure
}

// run calls list and signals the processes that are left, again and again until list says that it is done
// or SIGKILL has failed. Between two looks it calls wait.
func (e *ending) run(list func() (left []procfs.Process, done bool), wait func(deadline time.Time)) {
	for left, done := list(); !done; left, done = list() {
		e.began = earliest(e.began, time.Now())
		e.step(left)
		if e.killHasFailed() {
			log.Warnf("leaving behind what SIGKILL did not end: %s", describe(left))
			return
		}
		wait(nextLook(e.began))
	}
}

// nextLook returns when to look at the tree again. The pauses are short at first, since most leftovers end at once.
func nextLook(began time.Time) time.Time {
	return time.Now().Add(min(max(time.Since(began)/2, time.Millisecond), lookInterval))
}

// isNotOursToEnd reports whether p belongs to our caller or to another user.
func (r *Reaper) isNotOursToEnd(p procfs.Process) bool { return r.isCallersChild(p) || r.isDenied(p) }

func (r *Reaper) isCallersChild(p procfs.Process) bool {
	started, known := r.callersChildren[p.PID]
	startUnknown := started == 0 || p.Started == 0 // There is no /proc.
	return known && (started == p.Started || startUnknown)
}

// isDenied reports whether p is a process that we may not signal, such as a root hook's daemon after
// --user. Waiting for such a process would only delay our exit.
func (r *Reaper) isDenied(p procfs.Process) bool {
	id := proctree.Identify(p)
	if !r.denied[id] && r.tree.IsTop(p) && !p.Zombie() && unix.Kill(p.PID, 0) == unix.EPERM {
		if os.Getpid() != 1 {
			log.Warnf("leaving behind %v, which belongs to another user", p)
		}
		r.denied[id] = true
	}
	return r.denied[id] && !p.Zombie()
}
