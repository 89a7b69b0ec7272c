package proc

import (
	"os"
	"os/exec"
	"testing"

	"initbox/internal/procfs"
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

func TestEachWayFindsTheSameDescendants(t *testing.T) {
	startFamily(t)
	for name, find := range map[string]func(*procfs.FS, Search) ([]procfs.Process, error){
		"by the lists of children": Descendants,
		"by a scan":                func(fs *procfs.FS, s Search) ([]procfs.Process, error) { return s.byScan(fs) },
	} {
		family, err := find(new(procfs.FS), Search{Root: os.Getpid()})
		if err != nil || len(family) != 2 || family[0].Parent != os.Getpid() || family[1].Parent != family[0].PID {
			t.Fatalf("%s: %v, %v", name, family, err)
		}
		isChild := func(p procfs.Process) bool { return p.Parent == os.Getpid() }
		if below, _ := find(new(procfs.FS), Search{Root: os.Getpid(), Skip: isChild}); len(below) != 0 {
			t.Errorf("%s, below a child that is skipped: %v", name, below)
		}
	}
}

func TestLaterProcessWithTheSamePIDIsAnotherOne(t *testing.T) {
	fs := new(procfs.FS)
	self, err := fs.Process(os.Getpid())
	if err != nil || !StillThere(fs, self) {
		t.Fatal(self, err)
	}
	self.Started-- // As if we had listed an earlier holder of this PID.
	if StillThere(fs, self) {
		t.Error("it is taken for the same process")
	}
}
