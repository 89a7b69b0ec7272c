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
//   - If the process is in the foreground of the terminal on standard input, Run and [Reaper.RunHook]
//     give the foreground to the command until it ends.
//   - Wrap forks the process, and may start its binary again.
//
// The process keeps its name.
//
// A Reaper takes one call at a time, and a call that overlaps another fails. It may run any number of
// commands, one after the other.
package reaper

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/internal/program"
	"initbox/internal/sys"
	"initbox/internal/threads"
	"initbox/reaper/internal/inbox"
	"initbox/reaper/internal/proctree"
	"initbox/reaper/internal/spawn"
)

// Reaper is the owner of this process's signals and children. Only New makes one that works.
type Reaper struct {
	// inUse is set while an exported method runs the loop.
	inUse  atomic.Bool
	inbox  *inbox.Inbox
	poller *sys.Poller
	// worker makes the loop's calls that may block.
	worker *threads.Worker
	// earlySignals arrived while no command was running, and wait to be forwarded to the next one.
	earlySignals []inbox.Signal
	// mayHaveDeaths says that a child may be waiting to be reaped.
	mayHaveDeaths bool

	// tree is the tree below this process. While an age limiter runs, only its goroutine may use the tree
	// and the next three fields.
	tree *proctree.Tree
	// callersChildren are the descendants that this process had before New. Each PID maps to its start time.
	callersChildren map[int]int
	// denied are descendants that we may not signal.
	denied map[proctree.Identity]bool
	// warnedOfProc says that the log has told of a failure to read /proc.
	warnedOfProc bool
	// sentRequest is the request to stop that the present command has had from us. It is never nil.
	sentRequest atomic.Pointer[stopRequest]
	hooks       hookDaemons
	// stuckHook is the process group of a hook that ran out of time.
	stuckHook int
	// callersFiles are the files behind the inherited descriptors that we have closed.
	callersFiles []procfs.File

	terminal      terminal
	limits        []spawn.Limit
	warnOfOrphans bool
	// earlyStop says which signals stop the set-up, before the workload has started. Each hook gets a copy.
	earlyStop stop
	// wasSubreaper says that this process was a subreaper before New.
	wasSubreaper bool

	reaped, endedOrphans, endedByName atomic.Uint64
}

// New takes over the process's signals. Call it first, before even parsing flags: until then a
// SIGTERM ends the process. A process has one Reaper, so each later call returns what the first did.
func New() (*Reaper, error) { return theReaper() }

var theReaper = sync.OnceValues(newReaper)

func newReaper() (*Reaper, error) {
	inbox.Catch()
	r := &Reaper{
		worker: threads.NewWorker(), mayHaveDeaths: true, earlyStop: Options{}.earlyStop(),
		callersChildren: map[int]int{}, denied: map[proctree.Identity]bool{},
	}
	r.tree = proctree.New(r.worker)
	r.hooks.tree = r.tree
	r.sentRequest.Store(new(stopRequest))
	if err := r.prepareRuntime(); err != nil {
		return nil, err
	}
	log.Detach()
	r.terminal = findTerminal()
	r.wasSubreaper = sys.IsSubreaper()
	// Children from before our exec, such as a shell's >(tee log), are the caller's business,
	// unless the whole container ends with us.
	if os.Getpid() != 1 && sys.HasChildren() {
		for _, p := range r.tree.Descendants(spareNone) {
			r.callersChildren[p.PID] = p.Started
		}
	}
	return r, nil
}

// NewForWrap is New.
//
// Deprecated: Wrap needs no Reaper of its own kind.
func NewForWrap() (*Reaper, error) { return New() }

// spareNone makes a walk of the tree list every process.
func spareNone(procfs.Process) bool { return false }

// prepareRuntime gets the threads and the descriptors that the loop needs.
func (r *Reaper) prepareRuntime() (err error) {
	const descriptors = 2 // The inbox and the poller.
	if err := threads.StartPoller(descriptors); err != nil {
		return err
	}
	threads.UseOwnSettings()
	threads.EndSurplus(threads.Base)
	if err := reserveThreads(threads.Base); err != nil {
		return err
	}
	r.inbox, err = inbox.Open()
	if err != nil {
		return fmt.Errorf("cannot start: cannot wait for signals: %w", err)
	}
	r.poller, err = sys.NewPoller()
	if err == nil {
		err = r.poller.Watch(r.inbox.FD, unix.EPOLLIN)
	}
	if err != nil {
		return fmt.Errorf("cannot start: cannot wait for events: %w", err)
	}
	return nil
}

func reserveThreads(budget int) error {
	if threads.Reserve(budget) != nil {
		return exit.With(exit.CannotRun, fmt.Errorf("cannot start: %s", program.NoPIDFree))
	}
	return nil
}

// StopOn makes sig a request to stop before the workload starts, as Options.StopSignal does after.
func (r *Reaper) StopOn(sig syscall.Signal) { r.StopAs(Options{StopSignal: sig}) }

// StopAs makes the signals that would stop a Run with these options stop the set-up too. It replaces
// what an earlier StopAs or StopOn has set.
func (r *Reaper) StopAs(options Options) {
	if r != nil {
		r.earlyStop = options.earlyStop()
	}
}

// Limit sets a resource limit for each command from now on, and not for this process. A limit
// above the present hard limit has no effect.
func (r *Reaper) Limit(resource int, limit syscall.Rlimit) {
	if r != nil {
		r.limits = append(r.limits, spawn.Limit{Resource: resource, Rlimit: unix.Rlimit(limit)})
	}
}

// Orphans counts the orphans that were reaped, and the ones that Options.MaxOrphanAge has ended.
// Any goroutine may call it.
func (r *Reaper) Orphans() (reaped, ended uint64) {
	if r == nil {
		return 0, 0
	}
	return r.reaped.Load(), r.endedOrphans.Load()
}

// EndedByMaxAge counts the processes that Options.MaxAge has ended, children included. Any goroutine may call it.
func (r *Reaper) EndedByMaxAge() uint64 {
	if r == nil {
		return 0
	}
	return r.endedByName.Load()
}
