package shorthand

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
)

// ThreadIDs lists the threads of a process.
func ThreadIDs(t *testing.T, pid int) (ids []string) {
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	lab.Must(t, err)
	for _, entry := range entries {
		ids = append(ids, entry.Name())
	}
	return ids
}

// Forwardable is spelled out here, since the product's own list is what is under test. It
// leaves out those that the actor, a Go program, cannot report.
func Forwardable() (signals []syscall.Signal) {
	for sig := syscall.Signal(1); sig <= 64; sig++ {
		if !slices.Contains([]syscall.Signal{unix.SIGKILL, unix.SIGSTOP, unix.SIGCHLD, unix.SIGURG, unix.SIGPROF, 32, 33, 34}, sig) {
			signals = append(signals, sig)
		}
	}
	return signals
}

// Got is the line with which the actor reports a signal.
func Got(sig syscall.Signal) string { return fmt.Sprintf("got %d.\n", sig) }
