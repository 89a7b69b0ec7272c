//go:build stress

package stress

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"initbox/e2e/lab"
)

const (
	// minAge is many times the longest burst, which a loaded machine stretches.
	minAge = 4 * time.Second
	// resident are the tasks of the init and the actor.
	resident = 16
)

// workload is the steps of an actor under a PID limit.
type workload struct {
	limit  int
	hidden bool
	steps  []string
	// neighbour is how many PIDs another container of the pod holds.
	neighbour int
}

func someLimit(d dice) workload { return workload{limit: 150 + d.IntN(250), hidden: d.IntN(2) == 0} }

// healthy works for longer than minAge, in bursts that nearly fill its limit, or beside a leak that does.
func healthy(d dice) workload {
	w := someLimit(d)
	if d.IntN(5) == 0 {
		w.hidden, w.neighbour = true, w.limit-resident-12-d.IntN(15)
	}
	room := w.limit - w.neighbour - resident
	for ms := 0; ms < int((minAge + 2*time.Second).Milliseconds()); {
		hold, pause := 200+d.IntN(300), d.IntN(400)
		w.steps = append(w.steps, fmt.Sprint("burst ", pick(d, "zombies", "children"), " ", room-d.IntN(12), " ", hold), fmt.Sprint("nap ", pause))
		ms += hold + pause
	}
	return w
}

// leaky fills its limit in a few steps or in many, early or late, between small bursts.
func leaky(d dice) workload {
	w, kind, parts := someLimit(d), pick(d, "hoard zombies", "hoard children", "hoard orphans", "threads"), 1+d.IntN(10)
	if kind != "threads" { // The actor dies if a trial has the PID for its next thread, so those come while it is young.
		w.steps = append(w.steps, fmt.Sprint("nap ", d.IntN(int(minAge.Milliseconds()))))
	}
	for range parts {
		w.steps = append(w.steps, fmt.Sprint("burst children ", d.IntN(10), " ", d.IntN(50)), fmt.Sprint(kind, " ", (w.limit-resident-12)/parts))
	}
	w.steps = append(w.steps, fmt.Sprint("nap ", (5*minAge).Milliseconds()))
	return w
}

func (w workload) start(t *testing.T, flags string) *lab.Box {
	setup, pod := lab.Limited(t, w.limit, w.hidden)
	if w.neighbour > 0 {
		lab.Serve(t, lab.Spec{Setup: pod.Child().Inside()}).Do(fmt.Sprint("zombies ", w.neighbour-10))
	}
	args := slices.Concat(strings.Fields("initbox init --watch 50ms --grace 10ms "+flags+" actor"), w.steps)
	return lab.Start(t, lab.Spec{Setup: setup, Args: args, Env: []string{"GOMAXPROCS=1"}})
}

func TestMixOfBurstsAndLeaks(t *testing.T) {
	const atOnce, restart = 4, 123
	var pairs, restarted, restartedWithout, missed int
	for batch := range (lab.Rounds(100) + 19) / 20 {
		t.Run(fmt.Sprint(batch), func(t *testing.T) {
			d, patient := dice{rand.New(rand.NewPCG(seed, uint64(batch)))}, fmt.Sprint("--min-age ", minAge)
			var waits []func()
			for range atOnce {
				busy, leak := healthy(d), leaky(d)
				with, without, leaking := busy.start(t, patient), busy.start(t, ""), leak.start(t, patient)
				waits = append(waits, func() {
					if pairs++; with.Wait().Exits(0).Status == restart {
						restarted++
						t.Logf("restarted: %+v", busy)
					}
					if without.Wait().Status == restart {
						restartedWithout++
					}
					if leaking.Wait().Exits(restart).Status != restart {
						missed++
						t.Logf("missed: %+v", leak)
					}
				})
			}
			for _, wait := range waits {
				wait()
			}
		})
	}
	fmt.Printf("with --min-age, %d of %d healthy workloads were restarted (%d without it), and %d of %d leaks were missed\n",
		restarted, pairs, restartedWithout, missed, pairs)
}
