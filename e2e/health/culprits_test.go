package health_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

// programs returns a directory in which sh has each of these names.
func programs(t *testing.T, names ...string) string {
	links := map[string]string{}
	for _, name := range names {
		links[name] = "-> " + lab.Which(t, "sh")
	}
	return lab.Dir(t, links)
}

func TestOrphansAreCountedWithTheirChildren(t *testing.T) {
	Cases(t, map[string]struct{ init, cure string }{
		"initbox":   {"initbox init --", "they are orphans: set --max-orphan-age (it also ends a wanted detached job), or run"},
		"tini":      {"tini --", `they are orphans: run what leaves them behind under "initbox wrap --"`},
		"dumb-init": {"dumb-init", "they are orphans: run"},
		"both":      {"tini -- initbox init --", "they are orphans: set --max-orphan-age"},
		"no init":   {"", "they are orphans: run"},
	}, func(t *testing.T, c struct{ init, cure string }) {
		lab.Need(t, "tini", "dumb-init")
		box := lab.Serve(t, lab.Spec{Args: Argv(c.init)})
		leaveOrphans(box, 10, programs(t, "chrome")+`/chrome -c 'sleep 1000 & sleep 1000 & wait'`)
		awaitAlive(box, 20, "sleep")
		health(box, "--max-pids 1").Exits(1).Shows(": 30 tasks in 10 live chrome processes and their descendants, the largest user; " + c.cure).Never("--min-age")
		health(box, "").Exits(0).Shows("30 tasks in orphans: 10 chrome")
	})
}

func TestWhatIsNoOrphan(t *testing.T) {
	const daemons = Script + "for _ in 1 2; do setsid sleep 1000 >/dev/null 2>&1 & done; timeout 1000 sleep 1000 >/dev/null 2>&1 &\n"
	Cases(t, map[string]string{
		"the daemons of a hook":                "initbox entrypoint --hooks DIR/daemons.sh --",
		"the children of a PID 1 without init": "",
		"the services of a supervisor":         "DIR/s6-svscan --",
	}, func(t *testing.T, command string) {
		lab.Need(t, "setsid", "timeout")
		dir := lab.Dir(t, map[string]string{"daemons.sh*": daemons, "s6-svscan": "-> " + lab.Bin + "/actor"})
		box := lab.Serve(t, lab.Spec{Args: Argv(strings.ReplaceAll(command, "DIR", dir))})
		box.Do("start 2 sleep 1000", "start 2 setsid sleep 1000", "sleepers 2 worker")
		health(box, "--json").Exits(0).Shows(`"leftovers":{"tasks":0}`)
	})
}

func TestOrphansOfManyNamesAreOneLeak(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --")})
	steps := []string{"actor"}
	for i := range 30 {
		steps = append(steps, fmt.Sprint("sleepers 1 job-", i))
	}
	box.Run(steps...).Exits(0)
	health(box, "--max-pids 1").Exits(1).Shows("30 live (variously named) processes, the largest user; they are orphans")
}

func TestScriptThatCallsItselfIsOneTree(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"again*": Script + `if [ "$1" -gt 0 ]; then "$0" $(($1 - 1)); else sleep 1000; fi; :`})
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --")})
	box.Do("start 1 " + dir + "/again 60")
	awaitAlive(box, 1, "sleep")
	health(box, "--max-pids 1").Exits(1).Shows("again and its descendants, the largest user")
}

func TestHungGitsAreNamedBeforeTheServersThreads(t *testing.T) {
	t.Parallel()
	shells := programs(t, "ssh")
	dir := lab.Dir(t, map[string]string{"git*": Script + `sh -c "` + shells + `/ssh -c 'kill -STOP \$\$'; :"; :`})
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
	Lacks(t, output, "cap its threads")
	e.Do("threads 30")
	lab.Contains(t, e.fails(), "cap its threads", "--max-age git:D")
}

func TestExecProbesThatHangAreToldFromJobs(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	setup, _ := lab.Limited(t, 300, false)
	box := lab.Serve(t, lab.Spec{Setup: setup, Args: Argv("initbox init --")})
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

// An exec probe is often a shell, as is many a PID 1.
func TestNamesakeOfTheInitOrTheWorkloadHidesNothing(t *testing.T) {
	t.Parallel()
	setup, _ := lab.Limited(t, 300, false)
	hook := lab.Dir(t, map[string]string{"daemon.sh*": Script + "actor sleep >/dev/null 2>&1 &\n"}) + "/daemon.sh"
	box := lab.Serve(t, lab.Spec{Setup: setup, Args: Argv("initbox entrypoint --hooks " + hook + " --")})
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
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --")})
	box.Do("start 4 " + lab.Dir(t, map[string]string{"worker*": Script + `exec actor "start 20 sleep 1000" sleep`}) + "/worker")
	awaitAlive(box, 80, "sleep")
	health(box, "--max-pids 1").Exits(1).Shows(": 80 tasks in 80 live sleep processes, the largest user", "also 40 tasks in 4 live actor processes;")
}

func TestWorkloadIsNoOrphanBesideAnOlderDaemon(t *testing.T) {
	Cases(t, map[string]string{"tini": "tini --", "dumb-init": "dumb-init", "initbox": "initbox init --"}, func(t *testing.T, init string) {
		lab.Need(t, "ssh-agent", "tini", "dumb-init")
		args := append(Shell("", "ssh-agent -a "+lab.Dir(t, nil)+`/socket >/dev/null; exec `+init+` "$@"`), "sh")
		box := lab.Serve(t, lab.Spec{Args: args})
		health(box, "--json").Exits(0).Shows(`"leftovers":{"tasks":0}`)
		leaveOrphans(box, 3, "sleep 1000")
		awaitAlive(box, 3, "sleep")
		health(box, "--json").Exits(0).Shows(`"leftovers":{"tasks":3,"largest":[{"name":"sleep","count":3,"tasks":3}]}`)
	})
}

func TestWatchdogKnowsThatItIsInitboxUnderAnyName(t *testing.T) {
	t.Parallel()
	copied := lab.Dir(t, map[string]string{"tini*": lab.Read(t, lab.Bin+"/initbox")}) + "/tini"
	box := lab.Serve(t, lab.Spec{Args: []string{copied, "--"}, Env: Argv("INITBOX_WATCH=10ms INITBOX_WATCH_FAILURES=off INITBOX_MAX_PIDS=60 INITBOX_MIN_AGE=0")})
	box.Run("actor", "sleepers 70 gpg-agent").Exits(0)
	box.Await("they are orphans: set --max-orphan-age")
}

func TestStuckChildrenOfManyNamesAreNamedTogether(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --")})
	for i := range 30 {
		box.Do(fmt.Sprint("sleepers 1 job-", i))
	}
	health(box, "--max-pids 1").Exits(1).Shows("30 live (variously named) processes, the largest user", "also 10 threads of PID")
}
