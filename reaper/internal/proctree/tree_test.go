package proctree

import (
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
	"initbox/internal/threads"
)

// startFamily starts a child with a child of its own. Both end when the test does.
func startFamily(t *testing.T) {
	cmd := exec.Command("sh", "-c", "exec 3<&0; cat <&3 & echo; wait")
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = input.Close(), cmd.Wait() })
	if _, err := output.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
}

func nobody(procfs.Process) bool { return false }

func TestEachWayFindsTheSameChildren(t *testing.T) {
	startFamily(t)
	tree := New(threads.NewWorker())
	family := tree.Descendants(nobody)
	if len(family) != 2 || !tree.IsTop(family[0]) || family[1].Parent != family[0].PID {
		t.Fatalf("descendants: %v", family)
	}
	if scanned := tree.scanAll()[family[0].PID]; len(scanned) != 1 || scanned[0].PID != family[1].PID {
		t.Errorf("by a scan of /proc: %v", scanned)
	}
	if probed := tree.childrenWithoutProc(); len(probed) != 1 || probed[0].PID != family[0].PID {
		t.Errorf("without /proc: %v", probed)
	}
	if spared := tree.Descendants(tree.IsTop); len(spared) != 0 {
		t.Errorf("below a spared child: %v", spared)
	}
}

func TestRecycledPIDIsNotSignalled(t *testing.T) {
	startFamily(t)
	tree := New(threads.NewWorker())
	grandchild := tree.Descendants(nobody)[1]
	if err := tree.Signal(grandchild, 0); err != nil {
		t.Fatal(err)
	}
	grandchild.Started-- // As if we had listed an earlier holder of this PID.
	if err := tree.Signal(grandchild, 0); err != unix.ESRCH {
		t.Errorf("got %v", err)
	}
}
