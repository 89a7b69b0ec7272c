package health_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

// examined is a container under an init, and either a probe or a watchdog that checks only when told.
type examined struct {
	*lab.Box
	t     *testing.T
	flags string
	// gate ends the watchdog's present check, which waits for an answer from us. A probe has none.
	gate chan struct{}
	// rounds counts the watchdog's requests. Each check makes one, however often it measures.
	rounds *atomic.Int32
}

// bothCheckers runs test for health and for the watchdog, each under both kinds of limit.
func bothCheckers(t *testing.T, test func(t *testing.T, hidden, watchdog bool)) {
	Cases(t, map[string][2]bool{
		"health, visible limit": {false, false}, "health, hidden limit": {true, false},
		"watchdog, visible limit": {false, true}, "watchdog, hidden limit": {true, true},
	}, func(t *testing.T, c [2]bool) { test(t, c[0], c[1]) })
}

// situations is cases and bothCheckers in one.
func situations[Case any](t *testing.T, table map[string]Case, test func(t *testing.T, c Case, hidden, watchdog bool)) {
	t.Parallel()
	for name, c := range table {
		t.Run(name, func(t *testing.T) {
			bothCheckers(t, func(t *testing.T, hidden, watchdog bool) { test(t, c, hidden, watchdog) })
		})
	}
}

func examine(t *testing.T, setup protocol.Setup, watchdog bool, flags string) examined {
	e := examined{t: t, flags: flags}
	spec := lab.Spec{Setup: setup, Args: Argv("initbox init --grace 10ms --"), Env: Argv("GOMAXPROCS=1")}
	if watchdog {
		e.gate, e.rounds = make(chan struct{}), new(atomic.Int32)
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			e.rounds.Add(1)
			select {
			case <-e.gate:
			case <-r.Context().Done():
			}
		}))
		t.Cleanup(server.Close)
		spec.Args = Argv(fmt.Sprintf("initbox init --grace 10ms --verbose --watch 1ms --watch-failures 1 --min-age 0 --http-timeout %s --http %s %s --", Forever, server.URL, flags))
	}
	e.Box = lab.Serve(t, spec)
	if watchdog {
		e.awaitRound(1)
	}
	return e
}

// awaitRound waits until a round of the watchdog has nothing left to do but wait at the gate, so
// that the test's forks neither change its verdict nor meet its trial.
func (e examined) awaitRound(round int) {
	const measured = "processes; this container has" // A check logs this once, after its last look.
	e.Until(fmt.Sprint("round ", round, " waits at the gate"), func() bool {
		return e.Ended() || int(e.rounds.Load()) >= round && strings.Count(e.Stderr(), measured) >= round
	})
}

// check returns whether the container passes a check that begins now, and all that was said.
func (e examined) check() (healthy bool, output string) {
	if e.gate == nil {
		result := health(e.Box, "%s", e.flags).Quietly()
		return result.Status == 0, result.Stdout
	}
	for range 2 { // The first round had begun before. The second has passed once a third begins.
		round := int(e.rounds.Load())
		e.Until("the watchdog asks", func() bool {
			select {
			case e.gate <- struct{}{}:
				return true
			default:
				return e.Ended()
			}
		})
		e.awaitRound(round + 1)
	}
	if e.Ended() {
		e.Wait().Exits(123)
	}
	return !e.Ended(), e.Stderr()
}

func (e examined) passes(says ...string) (output string) {
	e.t.Helper()
	healthy, output := e.check()
	if lab.Contains(e.t, output, says...); !healthy {
		e.t.Fatalf("it failed:\n%s", output)
	}
	return output
}

func (e examined) fails() (output string) {
	e.t.Helper()
	healthy, output := e.check()
	if healthy {
		e.t.Fatalf("it passed:\n%s", output)
	}
	return output
}

// comesToFail is for a verdict that depends on the time. It returns what the failing check said.
func (e examined) comesToFail() (output string) {
	e.t.Helper()
	lab.Eventually(e.t, "a check fails", func() (failed bool) {
		healthy, said := e.check()
		output = said
		return !healthy
	})
	return output
}

// inBackground runs n copies of a command under one shell, which waits for them.
func inBackground(box *lab.Box, n int, command string) {
	box.Run(Shell("", fmt.Sprintf("{ for _ in %s; do %s & done; wait; } >/dev/null 2>&1 &", strings.Repeat("x ", n), command))...).Exits(0)
}

type buildUp struct {
	gather      func(box *lab.Box)
	flags       string
	says, never []string
}

// meet gathers its processes under a limit of 300.
func (c buildUp) meet(t *testing.T, hidden, watchdog bool, flags string) examined {
	setup, _ := lab.Limited(t, 300, hidden)
	e := examine(t, setup, watchdog, c.flags+" "+flags)
	c.gather(e.Box)
	return e
}

func (c buildUp) isDescribedBy(t *testing.T, output string) {
	t.Helper()
	lab.Contains(t, output, c.says...)
	Lacks(t, output, append(c.never, "initbox init")...)
}

// The other tests of this file rely on check. A round that fails on PIDs measures up to three times.
func TestCheckGivesTheVerdictOfAWholeRound(t *testing.T) {
	bothCheckers(t, func(t *testing.T, hidden, watchdog bool) {
		setup, _ := lab.Limited(t, 300, hidden)
		e := examine(t, setup, watchdog, "--max-pids 50")
		e.passes()
		e.Do("threads 50")
		lab.Contains(t, e.fails(), "(limit 50)")
	})
}

func TestWorkInProgressPassesWithMinAgeAndIsAdvisedOfItWithout(t *testing.T) {
	situations(t, map[string]buildUp{
		"24 renders": {
			gather: func(box *lab.Box) {
				inBackground(box, 24, `actor "threads 1" sleep`)
				box.Until("all run", func() bool { return box.Count(func(p lab.Process) bool { return p.Threads == 11 }) == 24 })
			},
			says: []string{"live actor processes", "set --min-age", "raise the limit"}, never: []string{"wrap", "orphans"},
		},
		"200 jobs that are waited for in order": {
			gather: func(box *lab.Box) { box.Do("sleepers 1 job", "zombies 200 job") },
			says:   []string{"200 job under PID", "has not waited for them yet", "set --min-age"}, never: []string{"never waits"},
		},
		"30 runs of wrap": {
			gather: func(box *lab.Box) {
				inBackground(box, 30, "initbox wrap -- sleep 1000")
				box.Until("all run", func() bool { return box.Count(lab.Alive("sleep")) == 30 })
			},
			flags: "--min-free-pids 150",
			says:  []string{"in 30 runs of initbox wrap", "limit parallel runs"}, never: []string{"initbox wrap --"},
		},
	}, func(t *testing.T, c buildUp, hidden, watchdog bool) {
		Lacks(t, c.meet(t, hidden, watchdog, "--min-age "+Forever).passes(), "other containers")
		c.isDescribedBy(t, c.meet(t, hidden, watchdog, "").fails())
	})
}

func TestLeaksFailOnceTheyAreOlderThanMinAge(t *testing.T) {
	do := func(step string) func(*lab.Box) { return func(box *lab.Box) { box.Do(step) } }
	situations(t, map[string]buildUp{
		"zombies":            {gather: do("zombies 150 git"), says: []string{"zombies (limit 100)", "git under PID"}},
		"zombies, as tasks":  {gather: do("zombies 260 git"), flags: "--max-zombies off", says: []string{"git under PID"}},
		"threads":            {gather: do("threads 260"), says: []string{"270 threads of PID", "cap its threads"}},
		"children that hang": {gather: do("sleepers 260 helm"), says: []string{"live helm processes", "have run for over 300ms"}, never: []string{"wrap"}},
		"orphans": {
			gather: func(box *lab.Box) { box.Run("actor", "sleepers 260 gpg-agent").Exits(0) },
			says:   []string{"live gpg-agent processes", "they are orphans", "--max-orphan-age", "initbox wrap --"},
		},
	}, func(t *testing.T, c buildUp, hidden, watchdog bool) {
		c.isDescribedBy(t, c.meet(t, hidden, watchdog, "--min-age 300ms").comesToFail())
	})
}

// sharedPod is a pod of 300 PIDs with two containers.
type sharedPod struct {
	lab.Cgroup
	ours      protocol.Setup
	neighbour *lab.Box
}

func newSharedPod(t *testing.T, hidden bool) sharedPod {
	pod := lab.NewCgroup(t, "pids")
	ours, theirs := pod.Child(), pod.Child()
	pod.Set("pids.max", 300)
	p := sharedPod{pod, protocol.Setup{Cgroup: ours.Dir}, lab.Serve(t, lab.Spec{Setup: theirs.Inside()})}
	if hidden {
		p.ours = ours.Inside()
	}
	return p
}

// leakUntil has the neighbour take PIDs until the pod uses so many.
func (p sharedPod) leakUntil(tasks int) { p.neighbour.Do(fmt.Sprint("zombies ", tasks-p.Tasks())) }

var pointsToNeighbours = []string{"warning: ", "other containers", "restarting it would not help", "initbox inspect"}

func TestNeighboursLeakOnlyWarns(t *testing.T) {
	situations(t, map[string]int{"a small container": 0, "40 steady threads": 40}, func(t *testing.T, threads int, hidden, watchdog bool) {
		pod := newSharedPod(t, hidden)
		pod.leakUntil(264 - threads) // As after a restart: the leak is there first.
		e := examine(t, pod.ours, watchdog, "")
		e.Do(fmt.Sprint("threads ", threads))
		Lacks(t, e.passes(pointsToNeighbours...), "the largest user")
	})
}

func TestLargeContainerThatHadRoomIsNotBlamedForANeighboursLeak(t *testing.T) {
	bothCheckers(t, func(t *testing.T, hidden, watchdog bool) {
		pod := newSharedPod(t, hidden)
		if _, err := os.Stat(pod.Dir + "/pids.peak"); err != nil && hidden && !watchdog {
			lab.Skip(t, "the kernel has no pids.peak")
		}
		e := examine(t, pod.ours, watchdog, "")
		e.Do("threads 100")
		Lacks(t, e.passes(), "warning")
		pod.leakUntil(280)
		e.passes(pointsToNeighbours...)
	})
}

func TestOwnLeakBesideABusyNeighbourStillFails(t *testing.T) {
	bothCheckers(t, func(t *testing.T, hidden, watchdog bool) {
		pod := newSharedPod(t, hidden)
		pod.leakUntil(200)
		e := examine(t, pod.ours, watchdog, "")
		e.Do("zombies 60 git")
		lab.Contains(t, e.fails(), "60 git under PID")
	})
}

func TestWatchdogBlamesASmallContainerThatGoesOnGrowing(t *testing.T) {
	t.Parallel()
	setup, _ := lab.Limited(t, 60, true)
	e := examine(t, setup, true, "")
	e.Do("threads 16")
	e.passes(pointsToNeighbours...)
	e.Do("threads 20")
	lab.Contains(t, e.fails(), "46 threads of PID")
}

func TestWatchdogBlamesASmallContainerThatFillsItsPodAtOnce(t *testing.T) {
	t.Parallel()
	setup, pod := lab.Limited(t, 60, true)
	e := examine(t, setup, true, "")
	e.passes()
	e.Do("threads 35")
	pod.Set("pids.max", pod.Tasks())
	lab.Contains(t, e.fails(), "only 0 PIDs free", "threads of PID")
}

func TestNumberOfFreePIDsIsDemandedWhoeverHoldsThem(t *testing.T) {
	bothCheckers(t, func(t *testing.T, hidden, watchdog bool) {
		pod := newSharedPod(t, hidden)
		e := examine(t, pod.ours, watchdog, "--min-free-pids 32")
		pod.leakUntil(280)
		lab.Contains(t, e.fails(), "(need 32)", "other containers")
	})
}

func TestWatchdogWarnsOfANeighbourAtGrowingIntervals(t *testing.T) {
	t.Parallel()
	pod := newSharedPod(t, true)
	pod.leakUntil(264)
	e := examine(t, pod.ours, true, "")
	for range 9 {
		e.passes()
	}
	if output := e.passes(); strings.Count(output, "other containers") != 5 {
		t.Errorf("want warnings at checks 1, 2, 4, 8 and 16 of 20:\n%s", output)
	}
}

func TestZombiesOfOtherContainersAreLeftOutAndSaidToBe(t *testing.T) {
	bothCheckers(t, func(t *testing.T, hidden, watchdog bool) {
		pod := lab.NewCgroup(t, "pids")
		ours, theirs := pod.Child(), pod.Child()
		pod.Set("pids.max", 1000)
		setup := protocol.Setup{Cgroup: ours.Dir}
		if hidden {
			setup = ours.Inside()
		}
		e := examine(t, setup, watchdog, "")
		e.Run(Shell("", "{ actor 'zombies 150' 'say set' sleep 2>/dev/null & } | read _")...).Exits(0)
		for _, p := range e.Processes() {
			if p.State == 'Z' {
				theirs.Set("cgroup.procs", p.Parent)
			}
		}
		output := e.passes("not counting 150 zombies of other containers", "initbox inspect")
		if !watchdog {
			lab.Contains(t, output, "healthy: 0 zombies")
		}
	})
}

func TestInitIsTheCureUnderPID1OfAnInnerNamespace(t *testing.T) {
	bothCheckers(t, func(t *testing.T, hidden, watchdog bool) {
		lab.Need(t, "unshare")
		setup, _ := lab.Limited(t, 300, hidden)
		e := examine(t, setup, watchdog, "")
		e.Run(Shell("", "{ unshare --pid --fork actor 'orphans 101' 'say set' sleep 2>/dev/null & } | read _")...).Exits(0)
		output := e.fails()
		lab.Contains(t, output, "actor, which is PID 1 of its namespace and does not reap", "initbox init --")
		Lacks(t, output, "no init can help")
	})
}

func TestNoInitIsAdvisedWhereThereIsOne(t *testing.T) {
	BothLimits(t, func(t *testing.T, hidden bool) {
		for _, init := range []string{"initbox init --", lab.Link(t, "entrypoint.sh"), lab.Which(t, "tini") + " --", lab.Which(t, "dumb-init")} {
			setup, _ := lab.Limited(t, 300, hidden)
			box := lab.Serve(t, lab.Spec{Setup: setup, Args: Argv(init)})
			box.Signal(unix.SIGSTOP)
			box.Until("the init has stopped", func() bool { return strings.HasPrefix(lab.Status(box.PID())["State"], "T") })
			box.Do("orphans 260")
			health(box, "").Exits(1).Shows("actor under PID 1 ", "an init that has fallen behind").Never("initbox init", "does not reap")
		}
	})
}
