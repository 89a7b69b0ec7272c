package wrap

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/reaper/internal/deadline"
	"initbox/reaper/internal/ending"
	"initbox/reaper/internal/loop"
	"initbox/reaper/internal/spawn"
)

// conclude ends what is left, and returns wrap's status.
func (f *front) conclude(timeout time.Time) int {
	f.loop.FS.Failure = nil // An earlier failure to read /proc may have passed.
	script, keeperDied := f.script, f.keeperProcess.Ended
	if f.tree.LosesOrphans && os.Getpid() == 1 { // The orphans have come to us, so let the rest come too.
		f.killKeeper()
	}
	switch {
	case !script.Ended && keeperDied: // The OOM killer has taken the keeper, say.
		f.endTree(true)
		return f.keeperProcess.Status
	case !script.Ended: // The time is up.
		f.sparing.strict = true
		log.Errorf("%s did not finish in %v (--timeout); ending %s", script.Name, f.Timeout, ending.Describe(f.look().Left))
		f.endTree(true)
		return exit.Timeout
	case f.stop.Requested != 0 && script.Status != 0, loop.IsInterrupt(script.KilledBy):
		// Nobody waits for the rest of the output of a script that was told to stop, and failed.
		f.endTree(true)
		return script.Status
	}
	until := deadline.Earliest(timeout, time.Now().Add(f.Linger))
	holders, interrupted := f.linger(until)
	timedOut := until.Equal(timeout) && deadline.Passed(timeout)
	f.endTree(timedOut || interrupted)
	return statusAfterLinger(script.Status, holders, f.Options, timedOut)
}

// statusAfterLinger returns wrap's status. A caller such as Argo CD takes status 0 to mean that
// the output is whole, and prunes what is missing from it.
func statusAfterLinger(status int, holders []procfs.Process, options Options, timedOut bool) int {
	switch {
	case len(holders) == 0:
		return status
	case timedOut:
		log.Errorf("the output may be cut short: after %v (--timeout) it was still held by %s", options.Timeout, ending.Describe(holders))
		return exit.Timeout
	case options.AllowCut:
		log.Warnf("ended the leftovers while standard output was still held by %s", ending.Describe(holders))
		return status
	}
	log.Errorf("the output may be cut short: ended the leftovers while it was still held by %s; "+
		"wait for that in the script or redirect its output, or see --linger and --allow-cut", ending.Describe(holders))
	if status == 0 {
		return exit.Timeout
	}
	return status
}

func (f *front) look() ending.Look { return f.tree.Look(f.sparing.spares) }

// endTree ends all that is not spared. givenUp says that the run was cut short, and then no process
// is spared that holds one of the caller's streams and would keep the caller waiting.
func (f *front) endTree(givenUp bool) {
	f.sparing.strict = givenUp
	if f.script.Ended {
		f.awaitNames()
	}
	if f.keeperProcess.Ended && !f.script.Ended { // The script is our own child now.
		f.loop.Follow(f.script, nil)
	}
	var ended []procfs.Process
	policy := f.sparing.policy(f.Grace)
	policy.OnFirstSignal = func(p procfs.Process) {
		f.keeper.Note(spawn.AskedAll)
		ended = append(ended, p)
	}
	ending.End(f.tree, policy)
	if len(ended) > 0 && !givenUp && loop.IsTerminal(unix.Stdout) {
		log.Warnf("ended what %s left running: %s", f.script.Name, ending.Describe(ended))
	}
}

// awaitNames waits for a daemon that the script's last line has started with &. Until its exec such a
// daemon has the shell's name, and --keep would not recognize it.
func (f *front) awaitNames() {
	const timeToTakeName = 100 * time.Millisecond
	began := time.Now()
	for len(f.Keep) > 0 && time.Since(began) < timeToTakeName && !f.look().IsEmpty() {
		f.loop.Wait(ending.NextLook(began))
	}
}
