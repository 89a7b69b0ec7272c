package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"initbox/e2e/lab"
)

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
