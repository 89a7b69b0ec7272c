package wrap

import (
	"fmt"
	"os"

	"initbox/internal/proc"
	"initbox/internal/procfs"
)

// isEndlessShim detects a shim named git that says "wrap -- git", which would fork until no PID is left.
// The sign is two wraps right above us, each with our own arguments. One such wrap proves nothing: a
// script that wraps itself once may also be run under wrap.
func isEndlessShim(fs *procfs.FS) bool {
	const repeats = 2
	pid := os.Getppid()
	for range repeats {
		keeper, err := fs.Process(pid)
		if err != nil || keeper.Name != proc.KeeperName || !hasOurArguments(fs, keeper.PID) {
			return false
		}
		front, _ := fs.Process(keeper.Parent) // If the front has gone, the next round finds no keeper.
		pid = front.Parent
	}
	return true
}

func hasOurArguments(fs *procfs.FS, pid int) bool {
	theirs, _ := fs.CommandLine(pid)
	// An emulator hides its own arguments from us in /proc/self/cmdline, but not in our thread's file.
	ours, err := fs.ReadFile(fmt.Sprintf("/proc/self/task/%d/cmdline", os.Getpid()))
	return err == nil && theirs == string(ours)
}
