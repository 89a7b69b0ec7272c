package health_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"initbox/e2e/internal/lab"
	. "initbox/e2e/internal/shorthand"
)

func TestOrphanThatHoldsOnlyTheContainersOutputIsNotBlocking(t *testing.T) {
	t.Parallel()
	args := Argv("initbox init --watch 20ms --min-age 300ms --")
	setup, _ := lab.Limited(t, 300, false)
	box := lab.Serve(t, lab.Spec{Setup: setup, Args: args})
	box.Run(Shell("", "for _ in 1 2; do sleep 1000 >/proc/1/fd/2 2>&1 & done")...).Exits(0)
	box.Until("they are old", func() bool { return !strings.Contains(health(box, "--min-age 300ms").Stdout, "under --min-age") })
	health(box, "--min-age 300ms").Exits(0).Never("blocking")
	box.CloseInput()
	box.Wait().Exits(0).Never("blocking")
}

func TestOnlyAnOrphanThatIsStuckIsBlocking(t *testing.T) {
	t.Parallel()
	lab.Need(t, "bash")
	site := lab.NewSite(t)
	const probe = `initbox health --min-age 300ms; initbox health | grep -c blocking`
	const server = `exec 5< <(while sleep 0.01; do :; done &) 6< <(tail -f /dev/null &); echo ready; read; ` + probe + `
		exec 7< <(APP=payments sleep 1000 &); read; ` + probe
	box := Start(t, Argv("initbox init --watch 20ms --min-age 300ms --origin APP --keep tail --listen "+site.Address+" bash -c", server))
	site.Await("/metrics", "initbox_healthy 1\n")
	began := time.Now()
	box.Until("a check has seen them for long enough", func() bool {
		return site.Metrics()["initbox_check_timestamp_seconds"] > float64(began.Unix()+2)
	})
	site.Await("/metrics", "initbox_blocking_orphans 0\n")
	box.Type("\n")
	box.Await(" sleep from payments, ")
	lab.Contains(t, box.Stderr(), "warning: watchdog: blocking orphan: PID ", "s old, holds a pipe that PID ", " bash reads, and made no progress", "set --stuck-after")
	site.Await("/metrics", "initbox_blocking_orphans 1\n")
	site.Await("/metrics", "initbox_healthy 1\n")
	box.Type("\n")
	// A probe does not know --keep, and finds only orphans that are older than --min-age.
	result := box.Wait().Shows("healthy: ", "warning: blocking orphan: PID ", " tail, ", "in the 100ms that it was watched", "\n0\n")
	if strings.Contains(result.Stderr, " tail") || regexp.MustCompile(`(orphan:|also) PID \d+ bash`).MatchString(result.Stdout) {
		t.Errorf("an orphan that is kept or at work is named:\n%s%s", result.Stdout, result.Stderr)
	}
}

func TestRefusedForksAreLoggedAndCountedWithoutOurTrials(t *testing.T) {
	BothLimits(t, func(t *testing.T, hidden bool) {
		setup, limit := lab.Limited(t, 100, hidden)
		if _, err := os.Stat(limit.Dir + "/pids.events.local"); err == nil && hidden {
			lab.Skip(t, "this kernel counts a refusal only where the limit is")
		}
		site := lab.NewSite(t)
		box := lab.Serve(t, lab.Spec{Setup: setup, Args: Argv("initbox init --watch 5ms --min-age 0 --watch-failures off --listen " + site.Address + " --")})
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
	lab.Serve(t, lab.Spec{Args: Argv("initbox init --max-pids 500 --listen " + site.Address + " --")})
	site.Await("/metrics", `initbox_pid_limit{source="max-pids"} 500`)
	m := site.Metrics()
	started, checked := m["initbox_start_time_seconds"], m["initbox_check_timestamp_seconds"]
	if m[`initbox_pid_usage{source="max-pids"}`] != m["initbox_tasks"] || started > checked || started < checked-lab.Deadline.Seconds() {
		t.Error(m)
	}
}
