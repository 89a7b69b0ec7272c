package bench

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"initbox/e2e/lab"
)

// BenchmarkPreset compares a preset, at its real times, with the loop that people write in its place.
func BenchmarkPreset(b *testing.B) {
	table(b, []string{"CPU in 10 s, ms", "a preset", "`ps` and `awk`"}, figure{"preset", presetBesidePS})
}

// presetBesidePS has the workload wait for a pipe of each process, which is the most that a look can cost.
func presetBesidePS(b *testing.B) {
	lab.Need(b, "ps", "awk")
	const period, every = 90 * time.Second, 10 * time.Second // That is three looks, and no job is stuck yet.
	sizes := []int{50, 500, 3000}
	var boxes []*lab.Box
	var before []time.Duration
	for _, processes := range sizes {
		setup, _ := lab.Limited(b, processes+100, false)
		box := lab.Serve(b, lab.Spec{Setup: setup, Args: []string{"initbox", "init", "--preset=kargo", "--"}})
		box.Do(fmt.Sprint("await-jobs ", processes, " sleep 1000"))
		boxes, before = append(boxes, box), append(before, cpuTime(b, box.PID()))
	}
	time.Sleep(period)
	var ours []time.Duration
	for i, box := range boxes {
		ours = append(ours, (cpuTime(b, box.PID())-before[i])/(period/every))
	}
	for i, box := range boxes {
		const sweep = `ps -eo pid,ppid,etimes,comm | awk '$2 == 1 && $3 > 120 { print $1 }'`
		var theirs []time.Duration
		for range 9 {
			theirs = append(theirs, box.Run("sh", "-c", sweep).Exits(0).CPU)
		}
		row(fmt.Sprint(sizes[i], " processes"),
			fmt.Sprintf("%.2f (%.2f×)", milliseconds(ours[i]), float64(ours[i])/float64(median(theirs))), twoPlaces(milliseconds(median(theirs))))
		box.Signal(syscall.SIGKILL)
		box.Wait()
	}
}
