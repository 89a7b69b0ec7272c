package reaper

import (
	"cmp"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
)

func TestWhatIsDue(t *testing.T) {
	const grace, none = 4 * time.Second, -1
	for name, c := range map[string]struct {
		endingState
		termAt time.Duration
	}{
		"an orphan":                        {endingState{}, 0},
		"one that is running":              {endingState{running: true}, settleTime},
		"a filter":                         {endingState{filter: true, running: true}, flushTime},
		"a child":                          {endingState{parentLives: true}, grace / 2},
		"a child, in a long stop":          {endingState{parentLives: true, termToKill: time.Second / 2}, grace - time.Second/2},
		"a parent's clean-up":              {endingState{parentLives: true, cleanup: true}, none},
		"that, when the parent has gone":   {endingState{cleanup: true}, 0},
		"one that has had SIGTERM":         {endingState{asked: unix.SIGTERM}, none},
		"all that is left, some asked":     {endingState{partlyAsked: true}, grace / 2},
		"one that has had its stop signal": {endingState{asked: unix.SIGQUIT}, grace / 2},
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
	if short := (endingState{filter: true, grace: 20 * time.Millisecond, termToKill: 10 * time.Millisecond, elapsed: 10 * time.Millisecond}); short.due() != unix.SIGTERM {
		t.Error("a filter gets no SIGTERM under a short grace")
	}
}

func TestWhoHasBeenAsked(t *testing.T) {
	for name, c := range map[string]struct {
		group bool
		p     procfs.Process
		had   bool
	}{
		"the child":             {false, procfs.Process{PID: 7, Group: 7, Started: 1}, true},
		"a member of its group": {false, procfs.Process{PID: 8, Group: 7, Started: 1}, false},
		"that, under --group":   {true, procfs.Process{PID: 8, Group: 7, Started: 1}, true},
		"one that came later":   {true, procfs.Process{PID: 8, Group: 7, Started: 101}, false},
		"another group":         {true, procfs.Process{PID: 8, Group: 8, Started: 1}, false},
	} {
		if got := (stopRequest{unix.SIGTERM, 7, c.group, 100}).signalTo(c.p); (got != 0) != c.had {
			t.Errorf("%s: %d", name, got)
		}
	}
}
