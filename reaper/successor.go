package reaper

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/internal/self"
	"initbox/internal/sys"
	"initbox/internal/threads"
	"initbox/reaper/internal/spawn"
)

// A successor is a new copy of this binary, which the keeper starts when the front has died. It ends
// the script's tree and exits from here. If it reached main, it would repeat whatever the program
// does before and after its Wrap.
func init() {
	succession, isSuccessor := self.AsSuccessor()
	if !isSuccessor {
		return
	}
	// This goroutine is locked to the main thread, and the thread budget is for goroutines that are not.
	go func() {
		status := runSuccessor(succession)
		log.Flush()
		os.Exit(status)
	}()
	select {}
}

// A successor's status tells the keeper what to do with the processes that are left.
const (
	keeperSpares = 0
	keeperEnds   = 1
)

// settingsVariable carries the front's settings to its successor, which parses no arguments.
const settingsVariable = "INITBOX_INTERNAL_SETTINGS"

// planSuccessor tells the keeper how to start a successor with the front's settings.
func planSuccessor(plan *spawn.KeeperPlan, options WrapOptions) {
	logging := log.Configured()
	settings := fmt.Sprintf("%s=%d %d %t", settingsVariable, options.Grace, logging.Level, logging.JSON)
	for _, name := range options.Keep {
		settings += fmt.Sprintf(" %q", name)
	}
	env, handoverPrefix := self.SuccessorEnviron(os.Getppid())
	plan.Successor = spawn.Program{Path: self.Executable, Args: os.Args, Env: append([]string{settings}, env...), CleanSignals: true}
	plan.HandoverPrefix = handoverPrefix
}

// inheritedSettings reads what planSuccessor has written.
func inheritedSettings() (options WrapOptions, logging log.Options, err error) {
	settings := strings.NewReader(os.Getenv(settingsVariable))
	_, err = fmt.Fscanf(settings, "%d %d %t", &options.Grace, &logging.Level, &logging.JSON)
	for err == nil && settings.Len() > 0 {
		var name string
		_, err = fmt.Fscanf(settings, " %q", &name)
		options.Keep = append(options.Keep, name)
	}
	return options, logging, err
}

// runSuccessor is the main function of a successor. If it cannot start, the keeper ends the tree.
func runSuccessor(succession self.Succession) (status int) {
	options, logging, err := inheritedSettings()
	if err != nil {
		return keeperEnds
	}
	log.Configure(logging)
	r, err := New()
	const heldByInit = 1 // The main thread.
	if err != nil || threads.Reserve(threads.Base+heldByInit) != nil {
		return keeperEnds
	}
	return r.endTreeOfDeadFront(succession, options)
}

// endTreeOfDeadFront ends the tree of a front that has died. It returns the successor's status.
func (r *Reaper) endTreeOfDeadFront(succession self.Succession, options WrapOptions) (status int) {
	// The runtime has all its threads by now, so it will print no stack trace for want of a PID.
	if unix.Dup3(spawn.SuccessorStderr, unix.Stderr, 0) == nil {
		sys.Close(spawn.SuccessorStderr)
	}
	self.Rename("initbox") // The kernel has named us after /proc/self/exe.
	keeper := os.Getppid()
	r.tree.Root, r.tree.Helper = keeper, os.Getpid()
	e := r.newEnding(options.Grace)
	sparing := r.newWrapSparing(options.Keep, succession.Caller)
	script, whoWasAsked := spawn.ParseHandover(succession.Handover)
	sparing.script = script
	sparing.strict = true
	e.allAsked = whoWasAsked == spawn.AskedAll
	if whoWasAsked == spawn.AskedScript {
		r.sentRequest.Store(&stopRequest{signal: unix.SIGTERM, pid: script, at: sys.Ticks()})
	} else if script != 0 {
		e.groupAtOnce, _ = unix.Getpgid(script)
	}
	group, _ := unix.Getpgid(script)
	scriptLeadsGroup := script != 0 && group == script
	if scriptLeadsGroup && becomeSubreaper() != nil { // This kernel has no subreapers, so the keeper is none.
		r.tree.FollowStrays(group)
	}
	var left, spared []procfs.Process
	e.run(func() ([]procfs.Process, bool) {
		left, spared = sparing.divide(r.tree.Descendants(spareNone))
		keeperDied := os.Getppid() != keeper // Its PID could now be another process's.
		return left, len(left) == 0 || keeperDied
	}, func(deadline time.Time) { r.wait(nil, deadline) })
	if len(spared)+len(left) == 0 || r.tree.FS().Failure != nil {
		return keeperEnds // The looks may have missed a process.
	}
	return keeperSpares
}
