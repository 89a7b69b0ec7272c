package healthz

import (
	"math"
	"strings"
	"testing"
	"time"
)

func TestWhenACheckIsStuck(t *testing.T) {
	for name, c := range map[string]struct {
		running, timeLimit time.Duration
		asking, want       string
	}{
		"just begun":         {},
		"slow":               {running: stuckAfter - 1},
		"stuck":              {running: stuckAfter, want: "unhealthy: a check has been stuck for 30s while reading /proc"},
		"within its limit":   {running: time.Hour, timeLimit: time.Hour},
		"a little beyond it": {running: time.Hour + stuckAfter - 1, timeLimit: time.Hour},
		"the longest limit":  {running: time.Hour, timeLimit: math.MaxInt64},
		"stuck on a socket":  {31 * time.Second, time.Second, "/run/a\n", `unhealthy: a check has been stuck for 31s while asking /run/a\n; `},
	} {
		if got := stuckVerdict(c.running, c.timeLimit, c.asking); !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: %q", name, got)
		}
	}
}
