package reaper

import (
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/reaper/internal/spawn"
)

// timeToTakeName is how long --keep waits for a daemon that the script's last line has started with &.
// Until its exec such a daemon has the shell's name, and --keep would not recognize it.
const timeToTakeName = 100 * time.Millisecond

// listTree lists the script's tree, divided into what is to be ended and what is spared. Unless
// complete is set, the lists may lack a process.
func (f *front) listTree() (left, spared []procfs.Process, complete bool) {
	hadProc := f.tree.HasProc()
	if !hadProc { // Without /proc we can find only our own children, so we must inherit the keeper's.
		f.killKeeper()
	}
	f.reap(f.ownChild)
	f.readKeeperState()
	if f.ownChild.ended && f.ownChild.killedBy == 0 && !f.losesOrphans {
		return nil, nil, true // The keeper exits by itself only when it has no child.
	}
	var all []procfs.Process
	list := func() { all = f.descendants(f.isCallersChild) }
	if f.ownChild.ended {
		list()
		complete = true
	} else {
		complete = f.keeper.Undisturbed(list)
		f.reap(f.ownChild)
		complete = complete && !f.ownChild.ended
	}
	if hadProc && f.tree.FS().Failure != nil {
		return f.listTree()
	}
	left, spared = f.sparing.divide(all)
	return left, spared, complete
}

// endTree ends all that is not spared. givenUp says that the run was cut short, and then no process
// is spared that holds one of the caller's streams and would keep the caller waiting.
func (f *front) endTree(givenUp bool) {
	f.sparing.strict = givenUp
	e := f.newEnding(f.options.Grace)
	if f.child.ended {
		f.awaitNames()
	} else if f.sentRequest.Load().signal == 0 {
		// Signal the script's whole group, as the caller would without wrap: a shell runs its trap only
		// when its foreground child has ended.
		e.groupAtOnce = f.group
	}
	var ended []procfs.Process
	e.onFirstSignal = func(p procfs.Process) {
		f.keeper.Note(spawn.AskedAll)
		ended = append(ended, p)
	}
	e.run(func() ([]procfs.Process, bool) {
		left, _, complete := f.listTree()
		return left, len(left) == 0 && complete
	}, func(deadline time.Time) { f.wait(f.ownChild, deadline) })
	if len(ended) > 0 && !givenUp && isTerminal(unix.Stdout) {
		log.Warnf("ended what %s left running: %s", f.child.name, describe(ended))
	}
}

// awaitNames gives the leftovers timeToTakeName, if --keep names any process.
func (f *front) awaitNames() {
	if len(f.options.Keep) == 0 {
		return
	}
	for began := time.Now(); time.Since(began) < timeToTakeName; f.wait(f.ownChild, nextLook(began)) {
		if left, _, complete := f.listTree(); len(left) == 0 && complete {
			return
		}
	}
}

// killKeeper kills and reaps the keeper. A keeper does not exit by itself while it has children, such as
// the ones that are spared or cannot be ended.
func (f *front) killKeeper() {
	if f.ownChild.ended {
		return
	}
	_ = unix.Kill(f.keeper.PID, unix.SIGKILL) // This cannot fail: the keeper is our child, and not yet reaped.
	for deadline := time.Now().Add(killPatience); !f.ownChild.ended && !passed(deadline); {
		f.keepEarly(f.wait(f.ownChild, deadline))
	}
}
