// Package wrap runs a script, and ends all that it leaves.
//
// A process that gets SIGKILL can clean up nothing, so wrap uses two. The front, which calls Run, makes the
// decisions. The keeper is a fork of the front and the parent of the script, outside the caller's process group.
//
//	caller ── front ── keeper ── script
//
// So a SIGKILL for the caller's group misses the keeper. When the front dies, the keeper execs the binary, and
// that process, the takeover, ends the tree. The front and the keeper are both subreapers, so when the keeper
// is killed instead, the front inherits the tree, ends it, and exits 137.
package wrap

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/sys"
	"initbox/reaper/internal/deadline"
	"initbox/reaper/internal/ending"
	"initbox/reaper/internal/loop"
	"initbox/reaper/internal/spawn"
)

// Options are reaper.WrapOptions, which describes them.
type Options struct {
	Timeout, Grace, Linger time.Duration
	AllowCut               bool
	Keep                   []string
}

// front is the state of one Run.
type front struct {
	Options
	loop *loop.Loop
	stop *loop.Stop
	// script is the keeper's child, and keeperProcess ours.
	script, keeperProcess *loop.Child
	keeper                spawn.Keeper
	tree                  *ending.Tree
	sparing               *sparing
}

// Run returns the status that "initbox wrap" exits with.
func Run(l *loop.Loop, callers ending.Callers, script spawn.Program, options Options) (int, error) {
	timeout := deadline.After(time.Now(), options.Timeout)
	s := &loop.Supervisor{Loop: l, Stop: loop.Stop{Interrupts: true}, DropPagesAt: loop.UnlessBrief()}
	if err := l.Find(&script, s.Stop.IsRequest, 0); err != nil {
		return 0, err
	}
	if isEndlessShim(l.FS) {
		return 0, fmt.Errorf("cannot wrap %s: that is the shim which runs wrap; give the real program's full path in it", script.Args[0])
	}
	s.Child = &loop.Child{Name: script.Args[0], Path: script.Path}
	f := &front{
		Options: options, loop: l, stop: &s.Stop, script: s.Child,
		tree: ending.NewTree(l, s.Child, callers), sparing: newSparing(l.FS, s.Child, options.Keep, os.Getppid()),
	}
	if err := f.start(script); err != nil {
		return 0, err
	}
	defer l.Follow(nil, nil)
	defer f.killKeeper()
	f.supervise(s, timeout)
	if err := l.StartFailure(f.script); err != nil {
		return 0, err
	}
	return f.conclude(timeout), nil
}

// start returns when the keeper has forked the script, or has ended.
func (f *front) start(script spawn.Program) (err error) {
	subreaperErr := sys.BecomeSubreaper() // If the keeper dies, we must inherit its children.
	plan := spawn.KeeperPlan{Script: script, Grace: f.Grace, Close: f.loop.InheritedDescriptors()}
	// In a process group of its own, the script gets a signal for our group only once, from us. But it
	// stays in the caller's group if there is a terminal, which only that group may use, or if the
	// group lies outside our PID namespace, where its number reads as 0.
	f.script.LeadsGroup = unix.Getpgrp() != 0 && !f.loop.HasTerminal()
	plan.Placement.NewGroup = f.script.LeadsGroup
	loop.PassSockets(&plan.Script, &plan.Placement)
	planTakeover(&plan, f.Options)
	f.keeper, err = spawn.StartKeeper(plan)
	if err != nil {
		return f.loop.Explain(script.Path, err)
	}
	f.loop.Release(plan.Close)
	f.keeperProcess = &loop.Child{PID: f.keeper.PID}
	f.loop.Follow(f.keeperProcess, f.readKeeperState)
	f.tree.KeptBy(f.keeperProcess, f.keeper.Undisturbed)
	f.sparing.keeper = f.keeper.PID
	for f.readKeeperState(); f.script.PID == 0 && !f.keeperProcess.Ended; {
		f.loop.Keep(f.loop.Wait(deadline.Never))
	}
	if subreaperErr != nil {
		f.loseOrphans(subreaperErr)
	}
	return nil
}

// readKeeperState copies the script's PID and status from the memory that we share with the keeper.
func (f *front) readKeeperState() {
	pid, how, ended := f.keeper.Script()
	if pid != f.script.PID {
		f.script.PID = pid
		log.Infof("started %s as PID %d", f.script.Name, pid)
	}
	if ended && !f.script.Ended {
		f.script.End(how)
	}
}

// loseOrphans is for a kernel without subreapers, where the script's orphans go to PID 1.
func (f *front) loseOrphans(cause error) {
	f.tree.LosesOrphans = true
	switch {
	case os.Getpid() == 1:
	case f.script.LeadsGroup:
		log.Warnf("cannot become a subreaper: %v; an orphan that leaves the process group of %s, as a daemon does, will be left running", cause, f.script.Name)
	default:
		log.Warnf("cannot become a subreaper: %v; %s shares the caller's process group, so its orphans will be left running", cause, f.script.Name)
	}
}

func (f *front) supervise(s *loop.Supervisor, timeout time.Time) {
	// After Ctrl-Z the caller's shell waits for us to stop, not for the script. Where there is no shell to
	// continue us, the kernel ignores the signals of job control, so stopping with the same signal is safe.
	s.SuspendsWith = func(sig syscall.Signal) syscall.Signal { return sig }
	if f.loop.Terminal.Ours {
		// The script is in our process group, so it has had what the keyboard sends. Many programs
		// take a second Ctrl-C as an order to quit without cleaning up.
		s.Drops = func(sig syscall.Signal) bool { return sig == unix.SIGINT || sig == unix.SIGQUIT || sig == unix.SIGTSTP }
	}
	for !f.script.Ended && !f.keeperProcess.Ended && !deadline.Passed(timeout) {
		s.WaitAndForward(timeout)
		if f.script.Request().Signal == unix.SIGTERM {
			f.keeper.Note(spawn.AskedScript)
		}
	}
}

// killKeeper kills and reaps the keeper. A keeper does not exit by itself while it has children, such as
// the ones that are spared or cannot be ended.
func (f *front) killKeeper() {
	if f.keeperProcess.Ended {
		return
	}
	_ = unix.Kill(f.keeper.PID, unix.SIGKILL) // This cannot fail: the keeper is our child, and not yet reaped.
	for until := time.Now().Add(spawn.KillPatience); !f.keeperProcess.Ended && !deadline.Passed(until); {
		f.loop.Keep(f.loop.Wait(until))
	}
}
