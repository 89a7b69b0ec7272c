//go:build bench

package bench

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"initbox/e2e/internal/lab"
)

// TestPreset compares a preset, at its real times, with the loop that people write in its place.
func TestPreset(t *testing.T) {
	table(t, []string{"CPU for one look, ms", "a preset", "`ps` and `awk`"}, figure{"preset", presetBesidePS})
}

// presetBesidePS has the workload wait for the pipes of some processes, as a busy server does, and then of
// all, which is the most that a look can cost.
func presetBesidePS(t *testing.T) {
	lab.Need(t, "ps", "awk")
	const period, looks = 95 * time.Second, 3 // No job is stuck yet.
	for _, load := range [][]struct{ processes, awaited int }{{{50, 20}, {500, 20}, {3000, 20}}, {{50, 50}, {500, 500}, {3000, 3000}}} {
		var boxes []*lab.Box
		var before []time.Duration
		for _, l := range load {
			setup, _ := lab.Limited(t, l.processes+100, false)
			box := lab.Serve(t, lab.Spec{Setup: setup, Args: []string{"initbox", "init", "--preset=kargo", "--"}})
			box.Do(fmt.Sprint("await-jobs ", l.awaited, " sleep 1000"), fmt.Sprint("start ", l.processes-l.awaited, " sleep 1000"))
			boxes, before = append(boxes, box), append(before, cpuTime(t, box.PID()))
		}
		time.Sleep(period)
		for i, box := range boxes {
			ours := (cpuTime(t, box.PID()) - before[i]) / looks
			theirs := sweepTime(box)
			row(fmt.Sprintf("%d processes, %d of them awaited", load[i].processes, load[i].awaited),
				fmt.Sprintf("%.1f (%.2f×)", milliseconds(ours), float64(ours)/float64(theirs)), fmt.Sprintf("%.1f", milliseconds(theirs)))
			box.Signal(syscall.SIGKILL)
			box.Wait()
		}
	}
}

// sweepTime is the CPU of one search for old orphans.
func sweepTime(box *lab.Box) time.Duration {
	const sweep = `ps -eo pid,ppid,etimes,comm | awk '$2 == 1 && $3 > 120 { print $1 }'`
	var samples []time.Duration
	for range 9 {
		samples = append(samples, box.Run("sh", "-c", sweep).Exits(0).CPU)
	}
	return median(samples)
}
