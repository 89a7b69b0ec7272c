package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"initbox/e2e/lab"
	"initbox/e2e/protocol"
)

// programs returns a directory in which sh has each of these names.
func programs(t *testing.T, names ...string) string {
	links := map[string]string{}
	for _, name := range names {
		links[name] = "-> " + lab.Which(t, "sh")
	}
	return lab.Dir(t, links)
}

// leaveOrphans runs a command n times in the background of a shell that then exits.
func leaveOrphans(box *lab.Box, n int, command string) {
	box.Run(shell("", fmt.Sprintf("for _ in %s; do %s >/dev/null 2>&1 & done", strings.Repeat("x ", n), command))...).Exits(0)
}

func awaitAlive(box *lab.Box, n int, name string) {
	box.Until(fmt.Sprint(n, " ", name, " run"), func() bool { return box.Count(lab.Alive(name)) == n })
}

func TestSteadyWorkersBesideANeighboursLeakOnlyWarn(t *testing.T) {
	bothCheckers(t, func(t *testing.T, hidden, watchdog bool) {
		pod := newSharedPod(t, hidden)
		e := examine(t, pod.ours, watchdog, "")
		e.Do("sleepers 20 worker")
		lacks(t, e.passes(), "warning")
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
		lacks(t, output, "shows no leak")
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

func TestOrphansAreCountedWithTheirChildren(t *testing.T) {
	cases(t, map[string]struct{ init, cure string }{
		"initbox":   {"initbox init --", "they are orphans: set --max-orphan-age (it also ends a wanted detached job), or run"},
		"tini":      {"tini --", `they are orphans: run what leaves them behind under "initbox wrap --"`},
		"dumb-init": {"dumb-init", "they are orphans: run"},
		"both":      {"tini -- initbox init --", "they are orphans: set --max-orphan-age"},
		"no init":   {"", "they are orphans: run"},
	}, func(t *testing.T, c struct{ init, cure string }) {
		lab.Need(t, "tini", "dumb-init")
		box := lab.Serve(t, lab.Spec{Args: argv(c.init)})
		leaveOrphans(box, 10, programs(t, "chrome")+`/chrome -c 'sleep 1000 & sleep 1000 & wait'`)
		awaitAlive(box, 20, "sleep")
		health(box, "--max-pids 1").Exits(1).Shows(": 30 tasks in 10 live chrome processes and their descendants, the largest user; " + c.cure).Never("--min-age")
		health(box, "").Exits(0).Shows("30 tasks in orphans: 10 chrome")
	})
}

func TestWhatIsNoOrphan(t *testing.T) {
	const daemons = script + "for _ in 1 2; do setsid sleep 1000 >/dev/null 2>&1 & done; timeout 1000 sleep 1000 >/dev/null 2>&1 &\n"
	cases(t, map[string]string{
		"the daemons of a hook":                "initbox entrypoint --hooks DIR/daemons.sh --",
		"the children of a PID 1 without init": "",
		"the services of a supervisor":         "DIR/s6-svscan --",
	}, func(t *testing.T, command string) {
		lab.Need(t, "setsid", "timeout")
		dir := lab.Dir(t, map[string]string{"daemons.sh*": daemons, "s6-svscan": "-> " + lab.Bin + "/actor"})
		box := lab.Serve(t, lab.Spec{Args: argv(strings.ReplaceAll(command, "DIR", dir))})
		box.Do("start 2 sleep 1000", "start 2 setsid sleep 1000", "sleepers 2 worker")
		health(box, "--json").Exits(0).Shows(`"leftovers":{"tasks":0}`)
	})
}

func TestOrphansOfManyNamesAreOneLeak(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Args: argv("initbox init --")})
	steps := []string{"actor"}
	for i := range 30 {
		steps = append(steps, fmt.Sprint("sleepers 1 job-", i))
	}
	box.Run(steps...).Exits(0)
	health(box, "--max-pids 1").Exits(1).Shows("30 live (variously named) processes, the largest user; they are orphans")
}

func TestScriptThatCallsItselfIsOneTree(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"again*": script + `if [ "$1" -gt 0 ]; then "$0" $(($1 - 1)); else sleep 1000; fi; :`})
	box := lab.Serve(t, lab.Spec{Args: argv("initbox init --")})
	box.Do("start 1 " + dir + "/again 60")
	awaitAlive(box, 1, "sleep")
	health(box, "--max-pids 1").Exits(1).Shows("again and its descendants, the largest user")
}

func TestHungGitsAreNamedBeforeTheServersThreads(t *testing.T) {
	t.Parallel()
	shells := programs(t, "ssh")
	dir := lab.Dir(t, map[string]string{"git*": script + `sh -c "` + shells + `/ssh -c 'kill -STOP \$\$'; :"; :`})
	setup, _ := lab.Limited(t, 300, false)
	e := examine(t, setup, false, "--max-pids 25 --min-age 300ms")
	e.Do("threads 2", "start 4 "+dir+"/git")
	e.Until("all hang", func() bool { return e.Count(lab.Stopped("ssh")) == 4 })
	e.comesToFail()
	lab.Eventually(t, "all four are old", func() bool {
		return strings.Contains(e.fails(), ": 12 tasks in 4 live git processes and their descendants")
	})
	output := e.fails()
	lab.Contains(t, output, "--max-age git:D", "also 12 threads of PID")
	lacks(t, output, "cap its threads")
	e.Do("threads 30")
	lab.Contains(t, e.fails(), "cap its threads", "--max-age git:D")
}

func TestExecProbesThatHangAreToldFromJobs(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	setup, _ := lab.Limited(t, 300, false)
	box := lab.Serve(t, lab.Spec{Setup: setup, Args: argv("initbox init --")})
	for range 20 {
		execInto(t, box, setup, "sleep 1000")
	}
	box.Until("all have started", func() bool { return strings.Contains(health(box, "--max-pids 1").Stdout, "20 live sleep processes") })
	health(box, "--max-pids 1").Exits(1).Shows("as exec probes are", `"initbox wrap --timeout D --"`).Never("orphans", "--max-age")
}

func TestZombiesAsTasksReadAsOneSentence(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{})
	box.Do("zombies 25 bash")
	health(box, "--max-pids 1").Exits(1).Shows(`: 25 zombies: 25 bash under PID 1 actor, which does not reap; start it with "initbox init --"; also`)
}

func TestBlockingOrphanIsWarnedOfUnderNoThreshold(t *testing.T) {
	t.Parallel()
	site := lab.NewSite(t)
	args := argv("initbox init --watch 20ms --min-age 300ms --origin APP --listen " + site.Address + " --")
	setup, _ := lab.Limited(t, 300, false)
	box := lab.Serve(t, lab.Spec{Setup: setup, Args: args})
	// These hold only the container's own output, which the workload does not read.
	box.Run(shell("", "for _ in 1 2; do sleep 1000 >/proc/1/fd/2 2>&1 & done")...).Exits(0)
	box.Until("they are old", func() bool { return !strings.Contains(health(box, "--min-age 300ms").Stdout, "under --min-age") })
	health(box, "--min-age 300ms").Exits(0).Never("blocking")

	dir := lab.Dir(t, map[string]string{"render*": script + "output=$(APP=payments tail -f /dev/null &)\n"})
	box.Do("start 1 " + dir + "/render")
	box.Await(" tail from payments, ")
	lab.Contains(t, box.Stderr(), "warning: watchdog: blocking orphan: PID ", "s old, holds a pipe that PID ", " render reads", "--max-orphan-age (it also ends a wanted detached job)")
	site.Await("/metrics", "initbox_blocking_orphans 1\n")
	site.Await("/metrics", "initbox_healthy 1\n")
	health(box, "--min-age 300ms").Exits(0).Shows("healthy: ", "warning: blocking orphan: PID ")
	health(box, "").Exits(0).Never("blocking")
}

func TestRefusedForksAreLoggedAndCountedWithoutOurTrials(t *testing.T) {
	bothLimits(t, func(t *testing.T, hidden bool) {
		setup, limit := lab.Limited(t, 100, hidden)
		if _, err := os.Stat(limit.Dir + "/pids.events.local"); err == nil && hidden {
			lab.Skip(t, "this kernel counts a refusal only where the limit is")
		}
		site := lab.NewSite(t)
		box := lab.Serve(t, lab.Spec{Setup: setup, Args: argv("initbox init --watch 5ms --watch-failures off --listen " + site.Address + " --")})
		counted := func() int {
			return lab.Number(strings.TrimSpace(strings.TrimPrefix(lab.Read(t, setup.Cgroup+"/pids.events"), "max ")))
		}
		site.Await("/metrics", "initbox_forks_refused_total 0\n")
		limit.Set("pids.max", 1)
		box.Until("trials have been refused, where there are any", func() bool { return !hidden || counted() >= 3 })
		box.Do("burst children 405 1")
		limit.Set("pids.max", 100)
		box.Await("warning: watchdog: a PID limit has refused ")
		box.Until("a check finds that the count has not risen", func() bool {
			_, page := site.Get("/healthz")
			return strings.HasPrefix(page, "healthy: ") && !strings.Contains(page, "refused")
		})
		site.Await("/metrics", "initbox_forks_refused_total 405\n")
		health(box, "").Exits(0).Shows(fmt.Sprint("has refused ", counted(), " forks so far"))
	})
}

func TestMaxPIDsAndTheStartAreExported(t *testing.T) {
	t.Parallel()
	site := lab.NewSite(t)
	lab.Serve(t, lab.Spec{Args: argv("initbox init --max-pids 500 --listen " + site.Address + " --")})
	site.Await("/metrics", `initbox_pid_limit{source="max-pids"} 500`)
	m := site.Metrics()
	started, checked := m["initbox_start_time_seconds"], m["initbox_check_timestamp_seconds"]
	if m[`initbox_pid_usage{source="max-pids"}`] != m["initbox_tasks"] || started > checked || started < checked-lab.Deadline.Seconds() {
		t.Error(m)
	}
}

// An exec probe is often a shell, as is many a PID 1.
func TestNamesakeOfTheInitOrTheWorkloadHidesNothing(t *testing.T) {
	t.Parallel()
	setup, _ := lab.Limited(t, 300, false)
	hook := lab.Dir(t, map[string]string{"daemon.sh*": script + "actor sleep >/dev/null 2>&1 &\n"}) + "/daemon.sh"
	box := lab.Serve(t, lab.Spec{Setup: setup, Args: argv("initbox entrypoint --hooks " + hook + " --")})
	box.Run("actor", "sleepers 23 gpg-agent").Exits(0)
	box.Do("sleepers 40 helm")
	execInto(t, box, setup, "initbox init -- sleep 1000")
	box.Until("it has started", func() bool { return strings.Count(box.Run("ps", "-eo", "comm").Stdout, "sleep\n") == 1 })
	health(box, "--max-pids 1").Exits(1).Shows(": 40 tasks in 40 live helm processes", "23 live gpg-agent processes; they are orphans").Never("outside")
}

// execInto starts a command in a container from outside, as a runtime does. It ends with the container.
func execInto(t *testing.T, box *lab.Box, setup protocol.Setup, command string) {
	script := fmt.Sprintf("echo 0 >%s/cgroup.procs; PATH=%s:$PATH; exec %s", setup.Cgroup, lab.Bin, command)
	enter := exec.Command(lab.Which(t, "nsenter"), "-t", fmt.Sprint(box.PID()), "--pid", "sh", "-c", script)
	lab.Must(t, enter.Start())
	go func() { _ = enter.Wait() }()
}

func TestJobsOfAServersWorkersAreNamed(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Args: argv("initbox init --")})
	box.Do("start 4 " + lab.Dir(t, map[string]string{"worker*": script + `exec actor "start 20 sleep 1000" sleep`}) + "/worker")
	awaitAlive(box, 80, "sleep")
	health(box, "--max-pids 1").Exits(1).Shows(": 80 tasks in 80 live sleep processes, the largest user", "also 40 tasks in 4 live actor processes;")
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
	bothLimits(t, func(t *testing.T, hidden bool) {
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

func TestWorkloadIsNoOrphanBesideAnOlderDaemon(t *testing.T) {
	cases(t, map[string]string{"tini": "tini --", "dumb-init": "dumb-init", "initbox": "initbox init --"}, func(t *testing.T, init string) {
		lab.Need(t, "ssh-agent", "tini", "dumb-init")
		args := append(shell("", "ssh-agent -a "+lab.Dir(t, nil)+`/socket >/dev/null; exec `+init+` "$@"`), "sh")
		health(lab.Serve(t, lab.Spec{Args: args}), "--json").Exits(0).Shows(`"leftovers":{"tasks":0}`)
	})
}

func TestWatchdogKnowsThatItIsInitboxUnderAnyName(t *testing.T) {
	t.Parallel()
	copied := lab.Dir(t, map[string]string{"tini*": lab.Read(t, lab.Bin+"/initbox")}) + "/tini"
	box := lab.Serve(t, lab.Spec{Args: []string{copied, "--"}, Env: argv("INITBOX_WATCH=10ms INITBOX_WATCH_FAILURES=off INITBOX_MAX_PIDS=60")})
	box.Run("actor", "sleepers 70 gpg-agent").Exits(0)
	box.Await("they are orphans: set --max-orphan-age")
}

func TestBurstDuringTheStartHidesNoLaterLeak(t *testing.T) {
	t.Parallel()
	pod := newSharedPod(t, true)
	box := lab.Serve(t, lab.Spec{Setup: pod.ours, Args: argv("initbox init --watch 20ms --min-age 2s --grace 10ms --")})
	for range 20 {
		box.Do("burst children 50 220")
	}
	box.Do("nap 2000")
	pod.neighbour.Do("hoard zombies 200")
	box.Do("start 45 sleep 1000")
	box.Wait().Exits(123).Says(" live sleep processes")
}

func TestStuckChildrenOfManyNamesAreNamedTogether(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Args: argv("initbox init --")})
	for i := range 30 {
		box.Do(fmt.Sprint("sleepers 1 job-", i))
	}
	health(box, "--max-pids 1").Exits(1).Shows("30 live (variously named) processes, the largest user", "also 10 threads of PID")
}
