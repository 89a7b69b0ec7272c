// Package ending ends a tree of processes: parents first, each asked once, and with SIGKILL at last.
// It also has the rule for what is spared, and the limits that end processes beside the workload.
//
// End looks at the tree again and again, and after each look situation.due decides which signal each process
// gets. The init, hooks, wrap and the takeover differ only in their Policy. A process is in one of these states,
// and may exit in any of them:
//
//   - Spared: the rule in sparing.go keeps it, or it belongs to the caller or to another user.
//   - Waiting: its SIGTERM is held back for its parent or its input. When the grace is over it is killed all the same.
//   - Asked: it has had SIGTERM, from this ending or with a forwarded request. It gets no second one,
//     which a program such as Terraform takes as an order to abort.
//   - Killed: it has had SIGKILL. If it outlasts spawn.KillPatience, it is left behind.
package ending

import (
	"syscall"
	"time"

	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/internal/sys"
	"initbox/reaper/internal/deadline"
	"initbox/reaper/internal/loop"
	"initbox/reaper/internal/spawn"
)

// Policy says how to end a tree.
type Policy struct {
	// Grace is the time until SIGKILL.
	Grace time.Duration
	// TermToKill is how much of Grace is still left when the last process gets its SIGTERM. 0 is half of Grace.
	TermToKill time.Duration
	// WaitsForHandlers sends no SIGKILL to a process that may be acting on its SIGTERM, or to any process below it.
	WaitsForHandlers bool
	// GroupAtOnce, unless it is 0, is a process group whose members get SIGTERM without waiting for their
	// parents. A shell runs its trap only when its foreground child has ended.
	GroupAtOnce int
	// AllAsked says that each process of the first look has had SIGTERM already.
	AllAsked bool
	// Spares, if set, picks processes to leave alive.
	Spares Rule
	// OnFirstSignal, if set, is called for each process that gets its first signal.
	OnFirstSignal func(procfs.Process)
}

// Only returns the policy for the processes that chosen picks. It spares all others, their children too.
func (p Policy) Only(chosen func(procfs.Process) bool) Policy {
	p.Spares = func(process procfs.Process, _ bool) bool { return !chosen(process) }
	return p
}

// End returns when nothing is left of the tree but what the policy spares, or when SIGKILL has failed.
func End(tree *Tree, policy Policy) {
	defer tree.pipes.release()
	tree.loop.FS.Failure = nil // An earlier failure to read /proc may have passed.
	e := ending{Policy: policy, tree: tree}
	var received syscall.Signal
	for {
		cpuBefore := sys.CPUTime()
		look := tree.Look(policy.Spares)
		if look.IsEmpty() {
			return
		}
		e.began = deadline.Earliest(e.began, time.Now())
		e.step(look.Left)
		if loop.IsInterrupt(received) {
			e.repeat(received)
		}
		if e.killHasFailed() {
			log.Warnf("leaving behind what SIGKILL did not end: %s", Describe(look.Left))
			return
		}
		// A leftover that is still saving may share a CPU limit with us, so a long ending takes a tenth at most.
		rest := min(9*(sys.CPUTime()-cpuBefore), time.Since(e.began)/10)
		received = tree.loop.Wait(NextLook(e.began).Add(rest)).Number
	}
}

// killHasFailed reports whether the processes that are left have had SIGKILL long enough ago.
func (e *ending) killHasFailed() bool {
	return deadline.Passed(e.began.Add(e.Grace).Add(spawn.KillPatience)) && deadline.Passed(e.lastPending.Add(spawn.KillPatience))
}

// lookInterval is the longest pause in the search for changes that no SIGCHLD announces.
const lookInterval = 20 * time.Millisecond

// NextLook returns when to look at a tree again. The pauses are short at first, since most leftovers end at once.
func NextLook(began time.Time) time.Time {
	return time.Now().Add(min(max(time.Since(began)/2, time.Millisecond), lookInterval))
}
