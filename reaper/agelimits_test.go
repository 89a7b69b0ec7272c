package reaper

import (
	"os/exec"
	"testing"
	"time"

	"initbox/reaper/internal/proctree"
)

func TestLookAtYoungProcessesAllocatesNothing(t *testing.T) {
	r := &Reaper{tree: proctree.New()}
	r.hooks.tree = r.tree
	ages, err := r.newAgeLimiter(Options{MaxOrphanAge: time.Hour, MaxAge: map[string]time.Duration{"sleep": time.Hour}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	child := exec.Command("sleep", "1000")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = child.Process.Kill(), child.Wait() })
	if allocations := testing.AllocsPerRun(20, func() { ages.look(0, false) }); allocations != 0 || len(ages.timers) != 2 {
		t.Errorf("%v allocations, and the timers are %v", allocations, ages.timers)
	}
}
