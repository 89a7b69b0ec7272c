package reaper

import (
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/reaper/internal/spawn"
)

// timeToTakeName is for a daemon that the script's last line started with &. Until its exec it has
// the shell's name, and --keep could not tell it.
const timeToTakeName = 100 * time.Millisecond

// survey lists the script's tree. Unless whole is set, a process may have slipped through.
func (f *front) survey() (left, spared []procfs.Process, whole bool) {
	hadProc := f.tree.HasProc()
	if !hadProc { // Then we can find only children of our own.
		f.dismissKeeper()
	}
	f.reap(f.reaps)
	f.readBoard()
	if f.reaps.ended && f.reaps.killedBy == 0 && !f.losesOrphans {
		return nil, nil, true // It exits when it has no child.
	}
	var all []procfs.Process
	list := func() { all = f.descendants(f.isCallersChild) }
	if f.reaps.ended {
		list()
		whole = true
	} else {
		whole = f.keeper.Undisturbed(list)
		f.reap(f.reaps)
		whole = whole && !f.reaps.ended
	}
	if hadProc && f.tree.FS().Failure != nil {
		return f.survey()
	}
	left, spared = f.sparing.divide(all)
	return left, spared, whole
}

// endTree ends all that is not spared. The caller may have given up, and then no process is spared
// that would keep it waiting.
func (f *front) endTree(givenUp bool) {
	f.sparing.strict = givenUp
	e := f.newEnding(f.options.Grace)
	if f.child.ended {
		f.awaitNames()
	} else if f.asked.Load().signal == 0 {
		// As the caller would do without wrap: a shell runs its trap only when its foreground child has ended.
		e.together = f.group
	}
	var ended []procfs.Process
	e.onRequest = func(p procfs.Process) {
		f.keeper.Note(spawn.AskedAll)
		ended = append(ended, p)
	}
	e.run(func() ([]procfs.Process, bool) {
		left, _, whole := f.survey()
		return left, len(left) == 0 && whole
	}, func(deadline time.Time) { f.wait(f.reaps, deadline) })
	if len(ended) > 0 && !givenUp && isTerminal(unix.Stdout) {
		log.Warnf("ended what %s left running: %s", f.child.name, describe(ended))
	}
}

func (f *front) awaitNames() {
	if len(f.options.Keep) == 0 {
		return
	}
	for began := time.Now(); time.Since(began) < timeToTakeName; f.wait(f.reaps, nextLook(began)) {
		if left, _, whole := f.survey(); len(left) == 0 && whole {
			return
		}
	}
}

// dismissKeeper is for one that still has children, which are spared or cannot be ended.
func (f *front) dismissKeeper() {
	if f.reaps.ended {
		return
	}
	_ = unix.Kill(f.keeper.PID, unix.SIGKILL) // It is our child, and not yet reaped.
	for deadline := time.Now().Add(killPatience); !f.reaps.ended && !passed(deadline); {
		f.keepEarly(f.wait(f.reaps, deadline))
	}
}
