package proc

import (
	"testing"
	"time"
)

// The first rows are what real programs were seen to do, brought to two minutes.
func TestWhatCountsAsProgress(t *testing.T) {
	for name, c := range map[string]struct {
		counters
		hasSocket, want bool
	}{
		"ssh that hangs":                     {counters{}, true, false},
		"that, with ServerAliveInterval=15":  {counters{written: 416}, true, false},
		"git's HTTP helper that hangs":       {counters{cpu: 80 * time.Millisecond}, true, false},
		"helm that hangs":                    {counters{read: 20, written: 8, pages: 34, cpu: 10 * time.Millisecond}, true, false},
		"ssh while a server prepares a pack": {counters{read: 1100, written: 200}, true, true},
		"HTTP at 2 kB/s":                     {counters{written: 240_000}, true, true},
		"git that gets only keep-alives":     {counters{read: 120, written: 120}, true, true},
		"a list of refs at 10 kB/s":          {counters{pages: 290}, true, true},
		"a dot each second":                  {counters{written: 120}, false, true},
		"a computation":                      {counters{cpu: time.Second}, false, true},
		"a loop that runs sleep":             {counters{faults: 90}, false, true},
	} {
		if got := c.showProgress(counters{}, 2*time.Minute, c.hasSocket); got != c.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestPauseThatRanLongCountsForNothing(t *testing.T) {
	for took, want := range map[time.Duration]time.Duration{
		time.Second: time.Second, 1100 * time.Millisecond: 1100 * time.Millisecond, 2 * time.Second: 0, time.Hour: 0,
	} {
		if got := Unfrozen(time.Second, took); got != want {
			t.Errorf("a pause of %v counts for %v", took, got)
		}
	}
}
