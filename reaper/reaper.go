// Package reaper starts a command, forwards signals to it, reaps every orphan, and ends what is
// left. One wait, in loop.go, serves the init, hooks and wrap.
//
// A Reaper takes over the signals and the children of the whole process. So a program has one, uses
// it from one goroutine, starts no child in any other way, and does not use os/signal.
package reaper

import (
	"fmt"
	"os"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/internal/sys"
	"initbox/internal/threads"
	"initbox/reaper/internal/proctree"
)

// Reaper is the owner of this process's signals and children.
type Reaper struct {
	inbox  *sys.Inbox
	poller *sys.Poller
	pacer  pacer
	// early are signals that arrived while there was nobody to forward them to.
	early []sys.Signal
	// mayHaveDeaths says that a child may be waiting to be reaped.
	mayHaveDeaths bool

	tree *proctree.Tree
	// callersChildren are ours from before our exec, and denied are descendants that we may not signal.
	callersChildren, denied map[proctree.Identity]bool
	// asked is who has had a request to stop from us.
	asked asked
	hooks hookDaemons
	// stuckHook is the process group of a hook that ran out of time.
	stuckHook int
	// callersFiles are those that we inherited, and have closed.
	callersFiles []procfs.File

	terminal      terminal
	limits        []sys.Limit
	stopSignal    syscall.Signal
	warnOfOrphans bool
	// wasSubreaper is the setting that we inherited.
	wasSubreaper bool

	reaped, endedOrphans, endedByName atomic.Uint64
}

// New takes over the process's signals. Call it first, before even parsing flags: until then a
// SIGTERM ends the process.
func New() (*Reaper, error) {
	r := &Reaper{tree: proctree.New(), mayHaveDeaths: true}
	r.hooks.tree = r.tree
	r.callersChildren, r.denied = map[proctree.Identity]bool{}, map[proctree.Identity]bool{}
	if err := threads.StartPoller(3); err != nil {
		return nil, err
	}
	if err := r.takeSignals(); err != nil {
		return nil, fmt.Errorf("cannot start: %w; raise the limit (ulimit -n)", err)
	}
	threads.Untune()
	if err := r.reserveThreads(baseWorkers); err != nil {
		return nil, err
	}
	log.Detach()
	r.terminal, r.wasSubreaper = findTerminal(), sys.IsSubreaper()
	// Children from before our exec, such as a shell's >(tee log), are the caller's business,
	// unless the whole container ends with us.
	if os.Getpid() != 1 && sys.HasChildren() {
		for _, p := range r.tree.Descendants(nobody) {
			r.callersChildren[proctree.Identify(p)] = true
		}
	}
	return r, nil
}

// NewForWrap is New.
//
// Deprecated: Wrap needs no Reaper of its own kind.
func NewForWrap() (*Reaper, error) { return New() }

func nobody(procfs.Process) bool { return false }

func (r *Reaper) takeSignals() (err error) {
	if r.inbox, err = sys.TakeSignals(); err != nil {
		return err
	}
	if r.poller, err = sys.NewPoller(); err != nil {
		return err
	}
	return r.poller.Watch(r.inbox.FD, unix.EPOLLIN)
}

// StopOn makes sig a request to stop before the workload starts, as Options.StopSignal does after.
func (r *Reaper) StopOn(sig syscall.Signal) { r.stopSignal = sig }

// Limit sets a resource limit for each command from now on, and not for this process. One that is
// above the present hard limit has no effect.
func (r *Reaper) Limit(resource int, limit syscall.Rlimit) {
	r.limits = append(r.limits, sys.Limit{Resource: resource, Rlimit: unix.Rlimit(limit)})
}

// Orphans counts those that were reaped, and those ended for their age. Any goroutine may call it.
func (r *Reaper) Orphans() (reaped, ended uint64) { return r.reaped.Load(), r.endedOrphans.Load() }

// EndedByMaxAge counts the processes that Options.MaxAge has ended, children included. Any goroutine may call it.
func (r *Reaper) EndedByMaxAge() uint64 { return r.endedByName.Load() }
