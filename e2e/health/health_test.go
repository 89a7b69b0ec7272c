package health_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

func health(box *lab.Box, format string, args ...any) lab.Result {
	return box.Run(Argv("initbox health " + fmt.Sprintf(format, args...))...)
}

type report struct {
	Healthy  bool
	Failures []string
	Zombies  struct {
		Count   int
		Parents []struct {
			PID, Count int
			Name       string
		}
	}
	PIDs struct {
		Current int
		Limit   *int
	}
}

func decode(t *testing.T, result lab.Result) (r report) {
	t.Helper()
	lab.Must(t, json.Unmarshal([]byte(result.Stdout), &r))
	return r
}

func TestZombieThreshold(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{})
	box.Do("zombies 97 git", "zombies 3 ssh")
	if result := health(box, "").Exits(0).Quietly().Shows("healthy: 100 zombies"); strings.Count(result.Stdout, "\n") != 1 {
		t.Errorf("not one line: %q", result.Stdout)
	}
	box.Do("zombies 1 git")
	health(box, "").Exits(1).Quietly().
		Prints(`unhealthy: 101 zombies (limit 100): 98 git, 3 ssh under PID 1 actor, which does not reap; start it with "initbox init --"` + "\n")
	health(box, "--max-zombies off --verbose").Exits(0).Says("101 of them zombies")
	box.Call(protocol.Call{Args: Argv("initbox health"), Env: Argv("INITBOX_MAX_ZOMBIES=101")}).Exits(0)

	r := decode(t, health(box, "--json").Exits(1))
	if r.Healthy || len(r.Failures) != 1 || r.Zombies.Count != 101 || fmt.Sprint(r.Zombies.Parents) != "[{1 101 actor}]" {
		t.Errorf("report: %+v", r)
	}
}

func TestLivingParentGetsOtherAdvice(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --")})
	box.Do("zombies 5 helm")
	health(box, "--max-zombies 4").Exits(1).Shows("5 helm under PID", "actor, which is alive and never waits").Never("initbox init")
}

func TestWhatIsNoLingeringZombie(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{})
	box.Run(Shell("", "actor lose-leader >/dev/null 2>&1 &")...)
	box.Until("its main thread has exited", func() bool { return box.Count(lab.Zombie) == 1 })
	health(box, "--max-zombies 0").Exits(0)

	// A busy machine can keep this parent from reaping in time, and the probe is then right to fail.
	box.Run(Shell("", "{ actor 'churn 20 30' 2>/dev/null & } | read _")...)
	passed := 0
	for range 10 {
		passed += 1 - health(box, "--max-zombies 5").Status
	}
	if passed < 7 {
		t.Errorf("%d of 10 probes passed beside a parent that reaps within 30 ms", passed)
	}
}

func TestOtherContainersInASharedNamespaceDoNotCount(t *testing.T) {
	t.Parallel()
	pod := lab.NewCgroup(t, "pids")
	ours, theirs := pod.Child(), pod.Child()
	box := lab.Serve(t, lab.Spec{Setup: protocol.Setup{Cgroup: ours.Dir}})
	box.Run(Shell("", "echo 0 >"+theirs.Dir+"/cgroup.procs; { actor 'zombies 20' 'sleepers 30 foreign' 'say set' sleep 2>/dev/null & } | read _")...).Exits(0)
	box.Do("zombies 2")
	health(box, "--max-zombies 2").Exits(0).Shows("healthy: 2 zombies")
	health(box, "--max-pids 1").Exits(1).Never("foreign")
}

func TestPIDThresholdsPassAtTheirValueAndFailPastIt(t *testing.T) {
	BothLimits(t, func(t *testing.T, hidden bool) {
		const limit, used = 200, 100
		for flags, says := range map[string]string{
			"--max-pids 100":                       "101 tasks in use (limit 100)",
			"--min-free-pids 100":                  "only 99 PIDs free (need 100)",
			"--pid-limit 125":                      "101 of 125 tasks in use, 80.8% of --pid-limit (limit 80%)",
			"--pid-limit 200 --max-pid-percent 50": "101 of 200 tasks in use, 50.5%",
		} {
			setup, cgroup := lab.Limited(t, limit, hidden)
			box := lab.Serve(t, lab.Spec{Setup: setup})
			box.Do(fmt.Sprint("sleepers ", used-cgroup.Tasks(), " gpg-agent"))
			health(box, "%s", flags).Exits(0)
			box.Do("sleepers 1 gpg-agent")
			health(box, "%s", flags).Exits(1).Shows("unhealthy: "+says, "live gpg-agent processes", "initbox wrap")
			if cgroup.Tasks() != used+1 {
				t.Errorf("the probe has left %d tasks", cgroup.Tasks()-used-1)
			}
		}
	})
}

func TestDefaultsUnderALimit(t *testing.T) {
	BothLimits(t, func(t *testing.T, hidden bool) {
		setup, cgroup := lab.Limited(t, 100, hidden)
		box := lab.Serve(t, lab.Spec{Setup: setup})
		healthy, last, failure := "80 of 100 tasks in use (80%)", 80, "81% of pids.max"
		if hidden {
			healthy, last, failure = "68 tasks in use, limit unknown", 68, "only 31 PIDs free (need 32) with 69 in use, under a limit that the container cannot see"
		}
		box.Do(fmt.Sprint("threads ", last-cgroup.Tasks()))
		health(box, "").Exits(0).Shows(healthy)
		if r := decode(t, health(box, "--json")); r.PIDs.Current != last || (r.PIDs.Limit == nil) != hidden {
			t.Errorf("report: %+v", r)
		}
		box.Do("zombies 1")
		health(box, "").Exits(1).Shows(failure, fmt.Sprint(last, " threads of PID 1 actor"))
		health(box, "--max-pid-percent off --min-free-pids off").Exits(0)
	})
}

func TestFullestAncestorCounts(t *testing.T) {
	t.Parallel()
	pod := lab.NewCgroup(t, "pids")
	container, sibling := pod.Child(), pod.Child()
	pod.Set("pids.max", 100)
	container.Set("pids.max", 90)
	lab.Serve(t, lab.Spec{Setup: protocol.Setup{Cgroup: sibling.Dir}}).Do("sleepers 20")
	box := lab.Serve(t, lab.Spec{Setup: protocol.Setup{Cgroup: container.Dir}})
	box.Do("sleepers 45")
	health(box, "").Exits(1).Shows("85 of 100 tasks", "parent cgroup")
}

func TestRLimitNPROCWhereItBinds(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	for uid, status := range map[int]int{0: 0, 40001: 1} {
		box := lab.Serve(t, lab.Spec{Setup: protocol.Setup{UID: uid, Limits: map[int]uint64{unix.RLIMIT_NPROC: 100}}})
		box.Do("sleepers 70")
		health(box, "").Exits(0)
		box.Do("sleepers 1")
		if result := health(box, "").Exits(status); status == 1 {
			result.Shows("81 of 100 tasks", "RLIMIT_NPROC")
		}
	}
}

func TestProbesAtOnceDoNotFailEachOther(t *testing.T) {
	BothLimits(t, func(t *testing.T, hidden bool) {
		setup, cgroup := lab.Limited(t, 200, hidden)
		box := lab.Serve(t, lab.Spec{Setup: setup})
		box.Do(fmt.Sprint("sleepers ", 150-cgroup.Tasks())) // Room for one trial, and not for two.
		for range 20 {
			box.Run(Shell("", "initbox health & initbox health && wait $!")...).Exits(0)
		}
	})
}

func TestHTTP(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Env: Argv("http_proxy=http://127.0.0.1:1 HTTP_PROXY=http://127.0.0.1:1")})
	server := lab.NewServer(t, http.StatusOK)
	for status, want := range map[int]int{200: 0, 302: 0, 399: 0, 400: 1, 503: 1} {
		server.Answer(status)
		health(box, "--http-timeout %s --http %s/healthz?full=true", Forever, strings.Replace(server.URL, "127.0.0.1", "localhost", 1)).Exits(want)
	}
	server.Answer(lab.Hang)
	box.Do("zombies 1")
	health(box, "--max-zombies 0 --http-timeout 100ms --http %s --http http://user:hunter2@127.0.0.1:1/", server.URL).
		Exits(1).Shows("1 zombie (limit 0)", "no answer within 100ms", "connection refused").Never("hunter2")
}

func TestHealthExitsOnlyZeroOrOne(t *testing.T) {
	t.Parallel()
	for flags, says := range map[string]string{
		"--max-zombie 1": "did you mean --max-zombies?", "--max-pid-percent 0.8": "from 1 to 100", "extra": "unexpected argument",
		"--http ftp://localhost": "not an HTTP URL", "--http http://u:hunter2@no.such.host": "DNS is not used",
	} {
		Run(t, Argv("initbox health "+flags)).Exits(1).Says(says).Never("hunter2")
	}
	lab.Run(t, lab.Spec{Args: Argv("initbox health"), Setup: protocol.Setup{NoProc: true}}).Exits(1).Shows("/proc cannot be read")
}

func TestPlainProbeKeepsItsVerdictWhenItsLinesAreLost(t *testing.T) {
	t.Parallel()
	for _, stdout := range []*os.File{FullDevice(t), PipeWithoutReader(t)} {
		for flags, status := range map[string]int{"": 0, "--max-pids 1": 1} {
			lab.Run(t, lab.Spec{Args: Argv("initbox health " + flags), Stdout: stdout, Nested: true}).
				Exits(status).Says("warning: cannot write to standard output")
		}
	}
	lab.Run(t, lab.Spec{Args: Argv("initbox health"), Setup: protocol.Setup{Close: []int{1}}}).Exits(0)
}

func TestHostileNamesAndLongReports(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{})
	box.Do(`zombies 2 "a)\x20Z\x201\x20(\n\x1b\xff\""`)
	health(box, "--max-zombies 1").Exits(1).Shows(`2 a) Z 1 (\n\x1b\xff" under PID 1`)
	if r := decode(t, health(box, "--json")); r.Zombies.Count != 2 {
		t.Errorf("report: %+v", r)
	}
	output := health(box, "--max-zombies 1%s", strings.Repeat(" --http 127.0.0.1:1/"+strings.Repeat("é", 150), 30)).Exits(1).Stdout
	if len(output) > 4096 || strings.Count(output, "\n") != 31 || !utf8.ValidString(output) {
		t.Errorf("%d bytes:\n%s", len(output), output)
	}
}

func TestHealthAsAnyUserWithHidepid(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	box := lab.Serve(t, lab.Spec{Setup: protocol.Setup{ProcOptions: "hidepid=1", ReadOnly: true}})
	box.Do("zombies 5")
	box.Run(Argv("initbox entrypoint --user 1234 initbox health --max-zombies 0")...).Exits(0).Quietly()
}

func TestHealthCountsThousandsWhileProcessesComeAndGo(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{})
	box.Do("zombies 3000")
	box.Run(Shell("", "while :; do /bin/true; done >/dev/null 2>&1 &")...)
	if r := decode(t, health(box, "--json").Exits(1).Quietly()); r.Zombies.Parents[0].Count != 3000 {
		t.Errorf("report: %+v", r)
	}
}
