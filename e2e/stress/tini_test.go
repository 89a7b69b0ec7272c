//go:build stress

package stress

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
)

// harm is what a workload has suffered.
type harm struct{ failedForks, lostLines, deaths int }

// trial is a healthy workload with few PIDs or little memory, which runs under one init after another.
type trial struct {
	steps           []string
	forks, lines    int
	freePIDs, bytes int
}

func newTrial(d dice) (w trial) {
	if d.IntN(2) == 0 {
		w.freePIDs = 16 + d.IntN(16)
	} else {
		w.bytes = (20 + d.IntN(20)) << 20
	}
	for range 2 + d.IntN(4) {
		count := 1 + d.IntN(300)
		step := pick(d, "(/bin/true &)", "(: &)", "( (: &) &)", ": | :")
		// After a failed fork the shell would exit, were it not for "command eval".
		w.steps = append(w.steps, fmt.Sprintf("i=0; while [ $((i += 1)) -le %d ]; do command eval '%s'; echo line; done", count, step))
		w.forks += 2 * count
		w.lines += count
	}
	if w.bytes > 0 { // Each dd fills its buffer and then blocks. Together they need more than there is.
		hog := fmt.Sprintf("for i in $(seq 24); do dd if=/dev/zero bs=%dk count=1 >&3 & sleep 0.01; done", 2500+d.IntN(1500))
		w.steps[d.IntN(len(w.steps))] += "; " + hog
	}
	w.lines++ // The trap writes one more.
	return w
}

func (w trial) run(t *testing.T, init string) (h harm) {
	pids := lab.NewCgroup(t, "pids")
	pids.Set("pids.max", 1000)
	script := "mkfifo full; exec 3<>full 2>/dev/null; trap 'echo line; exit 7' TERM; echo ready; read _\n" +
		strings.Join(w.steps, "\n") + "\necho worked; read _"
	spec := lab.Spec{Args: append(strings.Fields(init+" -- sh -c"), script), Dir: lab.Dir(t, nil), Setup: protocol.Setup{Cgroup: pids.Dir}}
	if w.bytes > 0 {
		memory := lab.NewCgroup(t, "memory")
		memory.LimitMemory(w.bytes)
		spec.Cgroup = memory.Dir
	}
	box := lab.Start(t, spec).Await("ready")
	if w.freePIDs > 0 {
		pids.Set("pids.max", pids.Tasks()+w.freePIDs)
	}
	box.Type("\n")
	box.Until("the work is over", func() bool { return box.Ended() || strings.Contains(box.Stdout(), "worked") })
	if !box.Ended() {
		box.Signal(unix.SIGTERM)
	}
	result := box.Wait()
	if result.Status != 7 {
		h.deaths = 1
	}
	h.lostLines = w.lines - strings.Count(result.Stdout, "line\n")
	_, err := fmt.Sscanf(lab.Read(t, pids.Dir+"/pids.events"), "max %d", &h.failedForks)
	lab.Must(t, err)
	return h
}

func (h *harm) add(more harm) {
	h.failedForks += more.failedForks
	h.lostLines += more.lostLines
	h.deaths += more.deaths
}

// This test is not parallel, since on a busy machine the forks that fail are a matter of luck.
func TestWorkloadDoesAsWellAsUnderTini(t *testing.T) {
	tini := lab.Which(t, "tini")
	var ours, theirs harm
	forks := 0
	for i := range lab.Rounds(100) {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			d := dice{rand.New(rand.NewPCG(seed, uint64(i)))}
			w := newTrial(d)
			forks += w.forks
			theirs.add(w.run(t, tini))
			ours.add(w.run(t, "initbox "+pick(d, "init", "entrypoint", "init --watch 10s", "init --max-orphan-age 10m")))
		})
	}
	fmt.Printf("In about %d forks: %+v under initbox, and %+v under tini\n", forks, ours, theirs)
	luck := forks / 100 // The scheduler may keep either init from its turn.
	if ours.failedForks > theirs.failedForks+luck || ours.lostLines > theirs.lostLines || ours.deaths > theirs.deaths {
		t.Error("the workload did worse under initbox")
	}
}
