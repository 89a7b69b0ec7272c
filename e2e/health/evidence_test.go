package health_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"initbox/e2e/internal/lab"
	. "initbox/e2e/internal/shorthand"
)

// leaveOrphans runs a command n times in the background of a shell that then exits.
func leaveOrphans(box *lab.Box, n int, command string) {
	box.Run(Shell("", fmt.Sprintf("for _ in %s; do %s >/dev/null 2>&1 & done", strings.Repeat("x ", n), command))...).Exits(0)
}

func awaitAlive(box *lab.Box, n int, name string) {
	box.Until(fmt.Sprint(n, " ", name, " run"), func() bool { return box.Count(lab.Alive(name)) == n })
}

func TestSteadyWorkersBesideANeighboursLeakOnlyWarn(t *testing.T) {
	bothCheckers(t, func(t *testing.T, hidden, watchdog bool) {
		pod := newSharedPod(t, hidden)
		e := examine(t, pod.ours, watchdog, "")
		e.Do("sleepers 20 worker")
		Lacks(t, e.passes(), "warning")
		for _, tasks := range []int{245, 275} { // At first the pod would have room but for the workers.
			pod.leakUntil(tasks)
			e.passes()
		}
		e.passes(pointsToNeighbours...)
	})
}

func TestWantedDaemonIsNoEvidenceBesideANeighboursLeak(t *testing.T) {
	bothCheckers(t, func(t *testing.T, hidden, watchdog bool) {
		pod := newSharedPod(t, hidden)
		e := examine(t, pod.ours, watchdog, "")
		leaveOrphans(e.Box, 1, `actor "sleepers 20 worker" sleep`)
		awaitAlive(e.Box, 20, "worker")
		e.passes()
		pod.leakUntil(275)
		e.passes(pointsToNeighbours...)
	})
}

func TestDaemonsAreALeakThoughThereOnceWasMoreRoom(t *testing.T) {
	bothCheckers(t, func(t *testing.T, hidden, watchdog bool) {
		pod := newSharedPod(t, hidden)
		e := examine(t, pod.ours, watchdog, "")
		e.Do("burst children 270 1")
		pod.neighbour.Do("sleepers 30")
		e.Run("actor", "sleepers 225 gpg-agent").Exits(0)
		output := e.fails()
		lab.Contains(t, output, "225 live gpg-agent processes", "they are orphans")
		Lacks(t, output, "shows no leak")
	})
}

func TestJobsThatCameLateAndStayedAreALeak(t *testing.T) {
	bothCheckers(t, func(t *testing.T, hidden, watchdog bool) {
		pod := newSharedPod(t, hidden)
		e := examine(t, pod.ours, watchdog, "--min-age 300ms")
		e.passes()
		e.Do("nap 700")
		e.passes() // The start is over.
		e.Do("start 20 sleep 1000", "nap 400")
		pod.leakUntil(map[bool]int{false: 255, true: 275}[hidden])
		lab.Contains(t, e.fails(), "20 live sleep processes", "--max-age sleep:D")
	})
}

func TestFewProcessesWithManyThreadsAreNoEvidence(t *testing.T) {
	node := lab.Dir(t, map[string]string{"node": "-> " + lab.Bin + "/actor"}) + "/node"
	situations(t, map[string]func(*lab.Box){
		"daemons of one name":     func(box *lab.Box) { leaveOrphans(box, 3, node+" sleep") },
		"a pool that starts late": func(box *lab.Box) { box.Do("nap 400", "start 3 "+node+" sleep") },
	}, func(t *testing.T, gather func(*lab.Box), hidden, watchdog bool) {
		pod := newSharedPod(t, hidden)
		e := examine(t, pod.ours, watchdog, "--min-age 300ms")
		gather(e.Box)
		e.Until("all have their threads", func() bool {
			return e.Count(func(p lab.Process) bool { return p.Name == "node" && p.Threads == 10 }) == 3
		})
		e.Do("nap 400")
		e.passes()
		pod.leakUntil(map[bool]int{false: 250, true: 275}[hidden])
		e.passes(pointsToNeighbours...)
	})
}

func TestWatchdogTakesNoReplacedPoolForJobs(t *testing.T) {
	BothLimits(t, func(t *testing.T, hidden bool) {
		pod := newSharedPod(t, hidden)
		e := examine(t, pod.ours, true, "--min-age 300ms")
		e.Do("start 20 sleep 1000", "nap 400")
		e.passes()
		for _, p := range e.Processes() {
			if p.Name == "sleep" {
				lab.Must(t, syscall.Kill(p.PID, syscall.SIGKILL))
			}
		}
		awaitAlive(e.Box, 0, "sleep")
		e.Do("reap", "start 20 sleep 1000", "nap 400")
		e.passes()
		pod.leakUntil(map[bool]int{false: 250, true: 275}[hidden])
		e.passes(pointsToNeighbours...)
	})
}

func TestBurstDuringTheStartHidesNoLaterLeak(t *testing.T) {
	Cases(t, map[string]string{"with --min-age": "--min-age 300ms", "without": ""}, func(t *testing.T, flags string) {
		pod := newSharedPod(t, true)
		e := examine(t, pod.ours, true, flags)
		for _, step := range []string{"prefork 50", "prefork 0"} {
			e.Do(step)
			e.passes()
			e.Do("nap 700")
			e.passes()
		}
		e.Do("start 45 sleep 1000", "nap 400")
		pod.leakUntil(275)
		lab.Contains(t, e.fails(), "45 live sleep processes")
	})
}

func TestPoolThatReloadsDuringTheStartIsNoGrowth(t *testing.T) {
	t.Parallel()
	pod := newSharedPod(t, true)
	pod.leakUntil(240)
	e := examine(t, pod.ours, true, "--min-age 300ms")
	for range 8 {
		e.Do("prefork 24", "nap 100")
		e.passes()
	}
	e.Do("nap 400")
	e.passes(pointsToNeighbours...)
}

func TestServicesThatStartedLateAreNoEvidence(t *testing.T) {
	t.Parallel()
	pod, links := newSharedPod(t, true), map[string]string{}
	for i := range 20 {
		links[fmt.Sprint("service-", i)] = "-> " + lab.Which(t, "sleep")
	}
	dir := lab.Dir(t, links)
	e := examine(t, pod.ours, false, "--min-age 300ms")
	e.Do("nap 400")
	for name := range links {
		e.Do("start 1 " + dir + "/" + name + " 1000")
	}
	e.Do("nap 400")
	pod.leakUntil(275)
	e.passes(pointsToNeighbours...)
}
