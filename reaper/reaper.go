// Package reaper starts a command, forwards signals to it, reaps every orphan, and ends what is
// left. One loop, in loop.go, serves the init, hooks and wrap.
//
// A Reaper takes over the signals and the children of the whole process, so a program has one,
// uses it from one goroutine, and starts no child in any other way.
package reaper

import (
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/internal/self"
	"initbox/internal/signals"
	"initbox/reaper/internal/proctree"
)

// The runtime aborts when it wants a thread and no PID is free, so all are made beforehand. With one
// processor, four have fixed jobs: its monitor, its thread template, and two for os/signal. One runs
// Go code; the loop makes only raw system calls, which keep that thread. One waits for a timer, or
// serves the watchdog. The rest are for a stalled log, and for threads on their way to idleness.
const (
	wrapThreads = 7
	initThreads = 8
)

// Reaper is the owner of this process's signals and children.
type Reaper struct {
	// SIGTERM and SIGCHLD have channels of their own, so no storm of others can crowd them out.
	terms, deaths, others chan os.Signal
	// ignored are the signals that we were started with ignored, as the workload will be.
	ignored []syscall.Signal
	timer   *time.Timer
	pacer   pacer
	tree    *proctree.Tree
	// untouchable are descendants that are not ours to end.
	untouchable map[identity]bool
	terminal    terminal
	child       child
	// warnOfOrphans is Options.WarnOfOrphans.
	warnOfOrphans bool
	stopSignal    syscall.Signal
	reaped, ended atomic.Uint64
}

// identity tells a process from a later one with the same PID.
type identity struct{ pid, started int }

func identify(p procfs.Process) identity { return identity{p.PID, p.Started} }

// New takes over the process's signals. Call it first, before even parsing flags: until then a
// SIGTERM ends the process. It may start the program again in place, to shed the threads and the
// memory that the Go runtime takes on a large machine.
func New() (*Reaper, error) { return newReaper(initThreads) }

// NewForWrap is New for a process that will only call Wrap, which needs one thread less.
func NewForWrap() (*Reaper, error) { return newReaper(wrapThreads) }

func newReaper(threads int) (*Reaper, error) {
	self.Shrink()
	if err := checkDescriptors(); err != nil {
		return nil, err
	}
	r := &Reaper{
		terms:  make(chan os.Signal, 2),
		deaths: make(chan os.Signal, 1),
		others: make(chan os.Signal, 128),
	}
	r.subscribe()
	r.timer = time.NewTimer(time.Hour) // The first timer opens descriptors: not later, when it could fail.
	r.timer.Stop()
	self.HoldThreads(threads)
	log.Detach()
	r.tree, r.terminal, r.untouchable = proctree.New(), findTerminal(), map[identity]bool{}
	// Children from before our exec, such as a shell's >(tee log), are the caller's business,
	// unless the whole container ends with us.
	if os.Getpid() != 1 && proctree.HasChildren() {
		for _, p := range r.tree.Descendants(func(procfs.Process) bool { return false }) {
			r.untouchable[identify(p)] = true
		}
	}
	return r, nil
}

func (r *Reaper) subscribe() {
	signal.Notify(r.terms, unix.SIGTERM)
	for _, sig := range signals.Forwardable() {
		if signals.IsIgnored(sig) {
			r.ignored = append(r.ignored, sig)
		}
		if sig != unix.SIGTERM {
			signal.Notify(r.others, sig)
		}
	}
	signal.Notify(r.deaths, unix.SIGCHLD)
}

// checkDescriptors does the same for the two that timers take and the two that a fork takes.
func checkDescriptors() error {
	for range 4 {
		fd, _, errno := unix.RawSyscall(unix.SYS_FCNTL, uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, 0)
		if errno == unix.EMFILE {
			return fmt.Errorf("cannot start: %w; raise the limit (ulimit -n)", errno)
		}
		defer unix.RawSyscall(unix.SYS_CLOSE, fd, 0, 0) //nolint:errcheck // Nothing was written.
	}
	return nil
}

// adoptOrphans makes us the parent of every orphan below us, as PID 1 is anyway.
func adoptOrphans(adopt bool) {
	var value uintptr
	if adopt {
		value = 1
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, value, 0, 0, 0); err != nil && adopt && os.Getpid() != 1 {
		log.Warnf("cannot become a subreaper: %v; orphans will go to PID 1", err)
	}
}

// StopOn makes sig a request to stop before the workload starts, as Options.StopSignal does after.
func (r *Reaper) StopOn(sig syscall.Signal) { r.stopSignal = sig }

// Orphans counts those that were reaped, and those ended for their age. Any goroutine may call it.
func (r *Reaper) Orphans() (reaped, ended uint64) { return r.reaped.Load(), r.ended.Load() }

// Await runs work beside the loop, and returns its error. At a request to stop it returns that as
// an error at once, and leaves work running: exit then. Work may block, one call at a time, and
// must not use the Reaper.
func (r *Reaper) Await(work func() error) (err error) {
	done := make(chan struct{})
	var result error
	go func() { result = work(); close(done) }()
	for {
		if sig := r.wait(never, done); asksToStop(sig) || sig != 0 && sig == r.stopSignal {
			return stoppedEarly(sig)
		}
		select {
		case <-done:
			return result
		default:
		}
	}
}
