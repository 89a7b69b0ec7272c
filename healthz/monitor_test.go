package healthz

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"initbox/internal/procfs"
	"initbox/internal/sys"
)

func TestMinAgeLeavesTheYoungOutOfTheVerdictAndInTheMetrics(t *testing.T) {
	f := layout{own: v2("/"), neighbour: v2("/../other"), mountinfo: v2Mount, cgroups: map[string]string{"": "96 100"}}.files()
	for _, p := range []procfs.Process{live(40, 1, "helm", 80), live(41, 1, "a\"b\\\n\xff", 9), zombie(42, 41)} {
		p.Started = sys.TicksAgo(-time.Hour)
		f.add(p, v2("/"))
	}
	options := Defaults()
	options.MinAge, options.MaxZombies = time.Second, 2
	m := f.monitor(t, options)
	if err := m.Check(); err != nil || !strings.HasPrefix(page(m.server, "/healthz"), "healthy: 2 zombies, 6 of 100 tasks in use (6%); 9 tasks in orphans: 1 a") ||
		!strings.Contains(page(m.server, "/healthz"), "; not counting 90 tasks under --min-age") {
		t.Errorf("%v: %s", err, page(m.server, "/healthz"))
	}
	const want = `initbox_build_info{version="v1"} 1
initbox_check_interval_seconds 0
initbox_healthy 1
initbox_tasks 96
initbox_zombies 3
initbox_zombies_by_parent{parent="server"} 2
initbox_zombies_by_parent{parent="a\"b\\\\n\\xff"} 1
initbox_leftover_tasks 9
initbox_leftover_tasks_by_name{name="a\"b\\\\n\\xff"} 9
initbox_pid_usage{source="cgroup"} 96
initbox_pid_limit{source="cgroup"} 100
initbox_blocking_orphans 0
initbox_orphans_reaped_total 7
initbox_orphans_ended_total 2
initbox_max_age_ended_total 3
initbox_stuck_ended_total 4`
	if got := series(page(m.server, "/metrics")); got != want {
		t.Errorf("got:\n%s", got)
	}
	m.checker.MaxZombies = 1
	if err := m.Check(); strings.HasPrefix(page(m.server, "/healthz"), "healthy") || !strings.HasPrefix(fmt.Sprint(err), "2 zombies (limit 1), not counting 1 younger than 1s: 2 git under PID 1 server") {
		t.Error(err)
	}
}

// series returns a page without its comments and its times.
func series(page string) (lines string) {
	for line := range strings.Lines(page) {
		if line[0] != '#' && !strings.HasPrefix(line, timestampMetric.name) && !strings.HasPrefix(line, startMetric.name) {
			lines += line
		}
	}
	return lines
}
