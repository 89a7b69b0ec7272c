package reaper

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/reaper/internal/spawn"
)

// WrapOptions say how Wrap ends what a command leaves. A zero field is 0, and not the default of its
// flag: "initbox wrap" has a Grace of 2 s and a Linger of 5 s.
type WrapOptions struct {
	// Timeout, unless it is 0, is how long the whole tree may run.
	Timeout time.Duration
	// Grace is the time from SIGTERM to SIGKILL.
	Grace time.Duration
	// Linger is how long leftovers may go on while one of them holds standard output.
	Linger time.Duration
	// AllowCut keeps the command's status even when a leftover still held standard output as it was ended.
	AllowCut bool
	// Keep names the processes to spare, with their children.
	Keep []string
}

// front is the state of one Wrap, in the process that has called it.
type front struct {
	supervisor
	options WrapOptions
	keeper  spawn.Keeper
	sparing *wrapSparing
	// group is the script's process group.
	group int
	// losesOrphans says that the keeper cannot adopt the script's orphans.
	losesOrphans bool
}

// Wrap runs cmd and ends all that it leaves. It returns the status that "initbox wrap" would exit
// with, beside an error too.
//
// A process that gets SIGKILL can clean up nothing, so Wrap uses a second one. This process, the front,
// makes the decisions. The keeper is a fork of it, and the parent of cmd, outside the caller's process
// group. Until Wrap returns, the keeper holds a copy of each descriptor that this program has opened.
//
// If the front dies, the keeper execs this program's binary, with the same arguments. That copy
// ends the tree and exits while this package is being initialized. So neither main nor cmd runs twice,
// but a package that Go initializes before this one does: its initialization must be quick, and safe to repeat.
func (r *Reaper) Wrap(cmd Command, options WrapOptions) (int, error) {
	var status int
	err := r.withCommand(cmd, func() (err error) {
		status, err = r.wrap(cmd, options)
		return err
	})
	return finish(status, err)
}

func (r *Reaper) wrap(cmd Command, options WrapOptions) (int, error) {
	if r.wrapsItself() {
		return 0, fmt.Errorf("cannot wrap %s: that is the shim which runs wrap; give the real program's full path in it", cmd.Args[0])
	}
	f := &front{supervisor: supervisor{Reaper: r, stop: stop{interrupts: true}}, options: options}
	deadline := after(time.Now(), options.Timeout)
	if err := f.startScript(cmd); err != nil {
		return 0, err
	}
	defer r.tree.Reset()
	defer f.killKeeper()
	f.superviseScript(deadline)
	if err := r.startFailure(f.child); err != nil {
		return 0, err
	}
	return f.conclude(deadline), nil
}

// wrapsItself detects a shim named git that says "wrap -- git", which would fork until no PID is
// left. The sign is that our parent is a keeper with the same arguments as ours.
func (r *Reaper) wrapsItself() bool {
	fs := r.tree.FS()
	if parent, err := fs.Process(os.Getppid()); err != nil || parent.Name != spawn.KeeperName {
		return false
	}
	theirs, _ := fs.CommandLine(os.Getppid())
	// An emulator hides its own arguments from us in /proc/self/cmdline, but not in our thread's file.
	ours, err := fs.ReadFile(fmt.Sprintf("/proc/self/task/%d/cmdline", os.Getpid()))
	return err == nil && theirs == string(ours)
}

func (f *front) startScript(cmd Command) error {
	script, err := f.prepare(cmd, f.stop.isRequest, 0)
	if err != nil {
		return err
	}
	subreaperErr := becomeSubreaper() // If the keeper dies, we must inherit its children.
	f.sparing = f.newWrapSparing(f.options.Keep, os.Getppid())
	plan := spawn.KeeperPlan{Script: script, Grace: f.options.Grace, Close: f.inheritedDescriptors()}
	// In a process group of its own, the script gets a signal for our group only once, from us. But it
	// stays in the caller's group if there is a terminal, which only that group may use, or if the
	// group lies outside our PID namespace, where its number reads as 0.
	plan.Placement.NewGroup = unix.Getpgrp() != 0 && !f.hasTerminal()
	passSockets(&plan.Script, &plan.Placement)
	planTakeover(&plan, f.options)
	f.keeper, err = spawn.StartKeeper(plan)
	if err != nil {
		return f.explain(script.Path, err)
	}
	f.release(plan.Close)
	f.child = &child{name: cmd.Args[0], path: script.Path}
	f.ownChild = &child{name: spawn.KeeperName, pid: f.keeper.PID}
	f.tree.Root = f.keeper.PID
	f.afterWait = f.readKeeperState
	f.awaitScriptPID()
	f.group = unix.Getpgrp()
	if plan.Placement.NewGroup {
		f.group = f.child.pid
	}
	if subreaperErr != nil {
		f.followOrphans(subreaperErr)
	}
	return nil
}

// awaitScriptPID returns when the keeper has forked the script, or has ended.
func (f *front) awaitScriptPID() {
	f.readKeeperState()
	for f.child.pid == 0 && !f.ownChild.ended {
		f.keepEarly(f.wait(f.ownChild, never))
		f.readKeeperState()
	}
}

// followOrphans is for a kernel without subreapers, where the script's orphans go to PID 1.
func (f *front) followOrphans(cause error) {
	f.losesOrphans = true
	switch {
	case os.Getpid() == 1: // The orphans come to us, and not to the keeper.
		f.tree.Root, f.tree.Helper = 1, f.keeper.PID
	case f.group == f.child.pid:
		f.tree.FollowStrays(f.group)
		log.Warnf("cannot become a subreaper: %v; an orphan that leaves the process group of %s, as a daemon does, will be left running", cause, f.child.name)
	default:
		f.tree.FollowStrays(0)
		log.Warnf("cannot become a subreaper: %v; %s shares the caller's process group, so its orphans will be left running", cause, f.child.name)
	}
}

// readKeeperState copies the script's PID and status from the memory that we share with the keeper.
func (f *front) readKeeperState() {
	pid, how, ended := f.keeper.Script()
	if pid != f.child.pid {
		f.child.pid, f.sparing.script = pid, pid
		log.Infof("started %s as PID %d", f.child.name, pid)
	}
	if ended && !f.child.ended {
		f.sparing.script = 0
		f.child.end(how)
	}
	if f.ownChild.ended { // The keeper's children, if it had any, are ours now.
		f.tree.Root, f.tree.Helper = os.Getpid(), 0
	}
}

func (f *front) superviseScript(deadline time.Time) {
	// After Ctrl-Z the caller's shell waits for us to stop, not for the script. Where there is no shell to
	// continue us, the kernel ignores the signals of job control, so stopping with the same signal is safe.
	f.suspendsWith = func(sig syscall.Signal) syscall.Signal { return sig }
	if f.terminal.ours {
		// The script is in our process group, so it has had what the keyboard sends. Many programs
		// take a second Ctrl-C as an order to quit without cleaning up.
		f.drops = func(sig syscall.Signal) bool { return sig == unix.SIGINT || sig == unix.SIGQUIT || sig == unix.SIGTSTP }
	}
	for !f.child.ended && !f.ownChild.ended && !passed(deadline) {
		f.waitAndForward(deadline)
		if f.sentRequest.Load().signal == unix.SIGTERM {
			f.keeper.Note(spawn.AskedScript)
		}
	}
}

// conclude ends what is left, and returns wrap's status.
func (f *front) conclude(deadline time.Time) int {
	f.tree.FS().Failure = nil // An earlier failure to read /proc may have passed.
	script := f.child
	switch {
	case !script.ended && f.ownChild.ended: // The OOM killer has taken the keeper, say.
		f.endTree(true)
		return f.ownChild.status
	case !script.ended: // The time is up.
		f.sparing.strict = true
		left, _, _ := f.listTree()
		log.Errorf("%s did not finish in %v (--timeout); ending %s", script.name, f.options.Timeout, describe(left))
		f.endTree(true)
		return exit.Timeout
	case f.stop.requested != 0 && script.status != 0, isInterrupt(script.killedBy):
		// Nobody waits for the rest of the output of a script that was told to stop, and failed.
		f.endTree(true)
		return script.status
	}
	until := earliest(deadline, time.Now().Add(f.options.Linger))
	holders, interrupted := f.linger(until)
	timedOut := until.Equal(deadline) && passed(deadline)
	f.endTree(timedOut || interrupted)
	return statusAfterLinger(script.status, holders, f.options, timedOut)
}

// statusAfterLinger returns wrap's status. A caller such as Argo CD takes status 0 to mean that
// the output is whole, and prunes what is missing from it.
func statusAfterLinger(status int, holders []procfs.Process, options WrapOptions, timedOut bool) int {
	switch {
	case len(holders) == 0:
		return status
	case timedOut:
		log.Errorf("the output may be cut short: after %v (--timeout) it was still held by %s", options.Timeout, describe(holders))
		return exit.Timeout
	case options.AllowCut:
		log.Warnf("ended the leftovers while standard output was still held by %s", describe(holders))
		return status
	}
	log.Errorf("the output may be cut short: ended the leftovers while it was still held by %s; "+
		"wait for that in the script or redirect its output, or see --linger and --allow-cut", describe(holders))
	if status == 0 {
		return exit.Timeout
	}
	return status
}
