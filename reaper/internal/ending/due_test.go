package ending

import (
	"cmp"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestWhatIsDue(t *testing.T) {
	const grace, none = 4 * time.Second, -1
	for name, c := range map[string]struct {
		situation
		termAt time.Duration
	}{
		"an orphan":                        {situation{}, 0},
		"one that is running":              {situation{running: true}, settleTime},
		"a filter":                         {situation{filter: true, running: true}, flushTime},
		"a child":                          {situation{parentLives: true}, grace / 2},
		"a child, in a long stop":          {situation{parentLives: true, termToKill: time.Second / 2}, grace - time.Second/2},
		"a parent's clean-up":              {situation{parentLives: true, cleanup: true}, none},
		"that, when the parent has gone":   {situation{cleanup: true}, 0},
		"one that has had SIGTERM":         {situation{asked: unix.SIGTERM}, none},
		"all that is left, some asked":     {situation{partlyAsked: true}, grace / 2},
		"one that has had its stop signal": {situation{asked: unix.SIGQUIT}, grace / 2},
	} {
		for c.grace, c.termToKill, c.elapsed = grace, cmp.Or(c.termToKill, grace/2), 0; c.elapsed <= grace; c.elapsed += 10 * time.Millisecond {
			var want syscall.Signal
			if c.elapsed == grace {
				want = unix.SIGKILL
			} else if c.termAt != none && c.elapsed >= c.termAt {
				want = unix.SIGTERM
			}
			if got := c.due(); got != want {
				t.Fatalf("%s, after %v: %d, want %d", name, c.elapsed, got, want)
			}
		}
	}
	if short := (situation{filter: true, grace: 20 * time.Millisecond, termToKill: 10 * time.Millisecond, elapsed: 10 * time.Millisecond}); short.due() != unix.SIGTERM {
		t.Error("a filter gets no SIGTERM under a short grace")
	}
}

func TestAwaitedProcessGetsNoSIGKILL(t *testing.T) {
	for name, c := range map[string]struct {
		situation
		want syscall.Signal
	}{
		"one that is handling SIGTERM":   {situation{asked: unix.SIGTERM}, 0},
		"one that has not been asked":    {situation{}, unix.SIGTERM},
		"its clean-up":                   {situation{parentLives: true, cleanup: true}, 0},
		"the filter that its output has": {situation{filter: true, filtersAwaited: true}, 0},
	} {
		c.awaited, c.grace, c.termToKill, c.elapsed = true, 4*time.Second, 2*time.Second, time.Hour
		if got := c.due(); got != c.want {
			t.Errorf("%s: %d, want %d", name, got, c.want)
		}
	}
}
