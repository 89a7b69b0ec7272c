package reaper

import (
	"os"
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
	query := os.Getenv(successorVariable)
	if query == "" {
		return
	}
	inherited, err := parseSuccession(query)
	if err != nil {
		return // No keeper has written this value, so this process is no successor.
	}
	// This goroutine is locked to the main thread, and the thread budget is for goroutines that are not.
	go func() {
		status := runSuccessor(inherited)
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

// runSuccessor is the main function of a successor. If it cannot start, the keeper ends the tree.
func runSuccessor(inherited succession) (status int) {
	log.Configure(inherited.logging)
	r, err := New()
	if err != nil {
		return keeperEnds
	}
	// Package initialization holds on to the main thread, so the usual spare thread takes one more PID.
	// Without a spare the runtime might abort. The successor then works all the same, but without
	// standard error, so that no stack trace reaches the user. After an abort the keeper takes over.
	hasSpareThread := threads.Reserve(threads.Base+1) == nil
	if hasSpareThread {
		_ = unix.Dup3(spawn.SuccessorStderr, unix.Stderr, 0) // If it fails, only the log is lost.
	}
	return r.endTreeOfDeadFront(inherited)
}

// endTreeOfDeadFront returns the successor's status.
func (r *Reaper) endTreeOfDeadFront(inherited succession) (status int) {
	self.Rename("initbox") // The kernel has named us after /proc/self/exe.
	keeper := os.Getppid()
	r.tree.Root, r.tree.Helper = keeper, os.Getpid()
	e := r.newEnding(inherited.grace)
	sparing := r.newWrapSparing(inherited.keep, inherited.caller, spawn.SuccessorStderr)
	script, whoWasAsked := spawn.ParseHandover(inherited.handover)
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
		if len(left) == 0 {
			// If the last process died during that look, its children were moving to the keeper, and may have been missed.
			left, spared = sparing.divide(r.tree.Descendants(spareNone))
		}
		keeperDied := os.Getppid() != keeper // Its PID could now be another process's.
		return left, len(left) == 0 || keeperDied
	}, func(deadline time.Time) { r.wait(nil, deadline) })
	if len(spared)+len(left) == 0 || r.tree.FS().Failure != nil {
		return keeperEnds // The looks may have missed a process.
	}
	return keeperSpares
}
