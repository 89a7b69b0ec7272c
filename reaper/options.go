package reaper

import (
	"maps"
	"syscall"
	"time"

	"initbox/internal/threads"
	"initbox/reaper/internal/ending"
	"initbox/reaper/internal/inbox"
	"initbox/reaper/internal/loop"
)

// Options say how Run looks after the workload. A zero field is 0, and not the default of its flag:
// "initbox init" has a Grace of 5 s.
type Options struct {
	// Group sends signals to the workload's whole process group.
	Group bool
	// Rewrites maps a signal that arrives to the signal that is forwarded. A value of 0 drops the signal.
	Rewrites map[syscall.Signal]syscall.Signal
	// OKExits are statuses to report as 0.
	OKExits []int
	// StopSignal, unless it is 0, is a request to stop as SIGTERM is, and is what the watchdog sends.
	StopSignal syscall.Signal
	// StopDelay is how long the first request to stop is held back.
	StopDelay time.Duration
	// StopTimeout, unless it is 0, is the time from forwarding a request to stop to sending SIGKILL.
	StopTimeout time.Duration
	// Grace is the time from SIGTERM to SIGKILL when initbox itself ends a process.
	Grace time.Duration
	// GraceIsDefault says that the user has not chosen Grace. Unless StopTimeout is set, a leftover that
	// handles a request to stop then gets no SIGKILL: whoever has asked will send that.
	GraceIsDefault bool
	// MaxOrphanAge, unless it is 0, is how long a process may live after it has become an orphan.
	MaxOrphanAge time.Duration
	// MaxAge is how long a process of each name may run, anywhere in the tree. 0 is for ever.
	MaxAge map[string]time.Duration
	// StuckAfter, unless it is 0, is how long the workload may wait for an orphan or a child that makes no progress.
	// That job is then ended, with its children.
	StuckAfter time.Duration
	// RestartIfStuck, if set, is called when a job is stuck, with the name of the process that waits for the job
	// and the Command's environment. It may block. If it returns true, Run stops the workload as the watchdog
	// does, and leaves the job alone until that process is dead.
	RestartIfStuck func(workload string, env []string) bool
	// Program, if set, is the name of the server whose jobs StuckAfter is for, when the workload is a shell in front of it.
	Program string
	// Keep names the orphans and the stuck jobs to spare, and the children to spare when a process is ended.
	Keep []string
	// Origin, if set, is a variable whose value the log adds to the name of a process that is too old or stuck.
	Origin   string
	Watchdog Watchdog
	Mode     Mode
}

// NeedsInit reports whether a setting works only while this process stays beside the workload.
func (o Options) NeedsInit() bool {
	return o.Group || len(o.Rewrites) > 0 || len(o.OKExits) > 0 || o.StopDelay > 0 || o.StopTimeout > 0 ||
		o.limits().AreOn() || o.Watchdog.Interval > 0
}

// Threads returns how many threads Run has the runtime make before the workload starts.
func (o Options) Threads() int {
	return threads.Budget(threads.Uses{Checks: o.Watchdog.Interval > 0, Server: o.Watchdog.Serves, Origins: o.Origin != ""})
}

func (o Options) hasNoStopLimit() bool { return o.GraceIsDefault && o.StopTimeout == 0 }

func (o Options) limits() ending.Limits {
	return ending.Limits{
		MaxOrphanAge: o.MaxOrphanAge, MaxAge: o.MaxAge, StuckAfter: o.StuckAfter, RestartIfStuck: o.RestartIfStuck,
		Grace: o.Grace, Origin: o.Origin,
	}
}

func (o Options) stop() loop.Stop {
	return loop.Stop{Signal: o.StopSignal, Rewrites: o.Rewrites, Delay: o.StopDelay, Timeout: o.StopTimeout}
}

// earlyStop returns the stop for the set-up. It keeps the rewrites that turn a further signal into a request
// to stop, as WINCH:TERM does. Other rewrites are meant for the workload, and must not keep a signal from
// stopping the set-up.
func (o Options) earlyStop() loop.Stop {
	early := loop.Stop{Signal: o.StopSignal, Interrupts: true, Timeout: o.StopTimeout}
	later := o.stop()
	rewrites := maps.Clone(o.Rewrites)
	maps.DeleteFunc(rewrites, func(from, _ syscall.Signal) bool { return early.IsRequest(from) || !later.IsRequest(from) })
	early.Rewrites = rewrites
	return early
}

// stopsStart is the rule for a start that may have no set-up, as under the name tini. SIGINT and SIGQUIT
// would end a workload that has only just started, so they stop the start too, unless they are rewritten
// or the workload would inherit them as ignored.
func (o Options) stopsStart(sig syscall.Signal) bool {
	s := o.stop()
	_, rewritten := o.Rewrites[sig]
	wouldEndWorkload := loop.IsInterrupt(sig) && !rewritten && !inbox.Inherited.Ignored.Has(sig)
	return s.IsRequest(sig) || wouldEndWorkload
}
