// Package reaper starts a command, forwards signals to it, reaps every orphan, and ends what is
// left. It is what "initbox init" and "initbox wrap" are made of.
//
// # What it takes over
//
// A Reaper is meant for a program that does little else. [New] takes over, for the rest of the
// process's life:
//
//   - All signals. None ends the process any more, and none reaches os/signal. Each goes to the command
//     that is running, or waits for the next call. SIGPROF does too, so make no CPU profile.
//   - All children. The Reaper reaps each one, and may end it as a leftover. So start none in any other
//     way, such as os/exec.
//   - The Go runtime. GOMAXPROCS becomes 1 and GOGC 25, and GOMEMLIMIT is ignored. The threads that the
//     Reaper needs are made at once, since the runtime aborts if it wants one when no PID is free. None
//     is made for the program's own goroutines, if they block in system calls.
//   - Standard error, for lines that begin with "initbox:".
//
// Starting a command takes over more:
//
//   - The process becomes a subreaper, so that orphans below it become its children.
//   - [Reaper.Run] and [Reaper.Wrap] hand the command each descriptor above 2 that is not close-on-exec,
//     and close it in this process. Files that package os or net has opened stay open.
//   - If the process is in the foreground of the terminal on standard input, Run and [SetUp.RunHook]
//     give the foreground to the command until it ends.
//   - The process unmaps the pages of its binary, which come back when they are used.
//   - Wrap forks the process, and may start its binary again.
//
// The process keeps its name.
//
// A Reaper may run any number of commands, one after the other. Its calls must not overlap.
package reaper

import (
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/proc"
	"initbox/internal/sys"
	"initbox/internal/threads"
	"initbox/reaper/internal/ending"
	"initbox/reaper/internal/loop"
	"initbox/reaper/internal/spawn"
)

// Reaper is the owner of this process's signals and children. Only New makes one that works.
type Reaper struct {
	loop    *loop.Loop
	callers ending.Callers
	// wasSubreaper says that this process was a subreaper before New.
	wasSubreaper bool

	// Other goroutines read these two.
	ended ending.Ended
	known atomic.Pointer[proc.Known]
}

// Command is a program to start.
type Command struct {
	// Args begin with the program, which is looked up on the PATH in Env as execvp(3) does it.
	Args []string
	// Env is the program's whole environment. Unlike in os/exec, nil is an empty one: to pass on
	// that of this process, use os.Environ().
	Env []string
}

func (c Command) program(limits ...spawn.Limit) spawn.Program {
	return spawn.Program{Args: c.Args, Env: c.Env, Limits: limits}
}

// New takes over the process's signals. Call it first, before even parsing flags: until then a
// SIGTERM ends the process. A process has one Reaper, so each later call returns what the first did.
func New() (*Reaper, error) { return theReaper() }

var theReaper = sync.OnceValues(func() (*Reaper, error) {
	l, err := loop.New()
	if err != nil {
		return nil, err
	}
	return &Reaper{loop: l, callers: ending.FindCallers(l), wasSubreaper: sys.IsSubreaper()}, nil
})

// Known tells a watchdog which child is the workload, which processes ran before it, and how many have been
// reaped or ended. Any goroutine may call it.
func (r *Reaper) Known() (known proc.Known) {
	if atStart := r.known.Load(); atStart != nil {
		known = *atStart
	}
	known.Counts = proc.Counts{
		Reaped: r.loop.Reaped.Load(), EndedAsOrphans: r.ended.Orphans.Load(), EndedByName: r.ended.ByName.Load(), EndedAsStuck: r.ended.Stuck.Load(),
	}
	return known
}

// ExitStatus returns the status that the initbox command exits with after err: 127 for a program that
// is missing, 126 for one that cannot be run, 124 for a hook that ran out of time, a failed hook's own
// status, 128 plus the signal for a request to stop, and 125 for any other error. For nil it returns 0.
func ExitStatus(err error) int {
	if err == nil {
		return 0
	}
	return exit.For(err)
}

// finish returns the results of Run or Wrap, once the process can exit without losing anything.
func finish(status int, err error) (int, error) {
	readyToExit()
	if err != nil {
		return ExitStatus(err), err
	}
	return status, nil
}

// readyToExit waits for what an exit would cut short: the queued lines of the log, and a watchdog's
// trial, whose children would be left as zombies.
func readyToExit() {
	log.Flush()
	threads.AwaitTrial()
}

func adoptOrphans() {
	if err := sys.BecomeSubreaper(); err != nil && os.Getpid() != 1 {
		log.Warnf("cannot become a subreaper: %v; orphans will go to PID 1", err)
	}
}

// restoreSubreaper stops being the subreaper that hooks needed, unless our caller had made us one.
func (r *Reaper) restoreSubreaper() {
	if !r.wasSubreaper {
		_ = sys.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0) // Where clearing the flag fails, setting it has failed too.
	}
}
