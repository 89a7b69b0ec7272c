//go:build stress

package stress

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"initbox/e2e/internal/lab"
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
	// neighbour is how many PIDs another container of the pod takes, once neighbourAfter has passed.
	neighbour      int
	neighbourAfter time.Duration
}

func someLimit(d dice) workload { return workload{limit: 150 + d.IntN(250), hidden: d.IntN(2) == 0} }

// healthy works for longer than minAge, in bursts that nearly fill its limit, or beside a leak that does.
// It may be a prefork server, and may replace its workers.
func healthy(d dice) workload {
	w, workers := someLimit(d), 0
	if d.IntN(2) == 0 {
		workers = 20 + d.IntN(w.limit/3-resident-20+1)
		w.steps = append(w.steps, fmt.Sprint("prefork ", workers))
	}
	room := w.limit - resident - workers
	if d.IntN(2) == 0 {
		w.neighbour = room - 12 - d.IntN(15)
		// Under a hidden limit, a large container that starts beside the leak would be blamed.
		if resident+workers >= 60 || d.IntN(2) == 0 {
			w.neighbourAfter = minAge
			w.steps = append(w.steps, "burst children 40 1")
		}
		room -= w.neighbour
	}
	reloads := workers > 0 && d.IntN(2) == 0
	for ms := 0; ms < int((minAge + 3*time.Second).Milliseconds()); {
		hold, pause := 200+d.IntN(300), d.IntN(400)
		w.steps = append(w.steps, fmt.Sprint("burst ", pick(d, "zombies", "children"), " ", room-d.IntN(12), " ", hold), fmt.Sprint("nap ", pause))
		ms += hold + pause
		if reloads && ms > 1000 {
			w.steps, reloads = append(w.steps, fmt.Sprint("prefork ", workers)), false
		}
	}
	return w
}

// leaky fills its limit in a few steps or in many, early or late, between small bursts. What it
// leaves as zombies or orphans may also follow a large burst, and be the smaller part of the pod.
func leaky(d dice) workload {
	w, parts := someLimit(d), 1+d.IntN(10)
	kind := pick(d, "hoard zombies", "hoard children", "hoard orphans", "hoard trees", "threads")
	if kind != "threads" { // The actor dies if a trial has the PID for its next thread, so those come while it is young.
		w.steps = append(w.steps, fmt.Sprint("nap ", d.IntN(int(minAge.Milliseconds()))))
	}
	if kind != "threads" && kind != "hoard children" && d.IntN(2) == 0 {
		w.neighbour = 20 + d.IntN(w.limit/2)
		w.steps = append(w.steps, fmt.Sprint("burst children ", w.limit, " 1"))
	}
	each := (w.limit - w.neighbour - resident - 8) / parts
	if kind == "hoard trees" {
		each = (each + 1) / 2
	}
	for range parts {
		w.steps = append(w.steps, fmt.Sprint("burst children ", d.IntN(10), " ", d.IntN(50)), fmt.Sprint(kind, " ", each))
	}
	w.steps = append(w.steps, fmt.Sprint("nap ", (5*minAge).Milliseconds()))
	return w
}

func (w workload) start(t *testing.T, flags string) *lab.Box {
	setup, pod := lab.Limited(t, w.limit, w.hidden || w.neighbour > 0)
	if w.neighbour > 0 {
		neighbour := lab.Serve(t, lab.Spec{Setup: pod.Child().Inside()})
		const actorsThreads = 10
		leak := fmt.Sprint("hoard zombies ", w.neighbour-actorsThreads)
		if w.neighbourAfter == 0 {
			neighbour.Do(leak)
		} else {
			neighbour.Send(fmt.Sprint("nap ", w.neighbourAfter.Milliseconds()), leak)
		}
		if !w.hidden {
			setup.Mounts = nil // It then sees the pod's cgroup too.
		}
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
				with, without, leaking := busy.start(t, patient), busy.start(t, "--min-age 0"), leak.start(t, patient)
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
	fmt.Printf("with --min-age, %d of %d healthy workloads were restarted (%d with --min-age 0), and %d of %d leaks were missed\n",
		restarted, pairs, restartedWithout, missed, pairs)
}
