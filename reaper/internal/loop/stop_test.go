package loop

import (
	"cmp"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// play gives s one event each second: a signal's name, "trip", or "-" for none. It returns what the
// child gets in each.
func play(s Stop, events string) string {
	var got []string
	for second, event := range strings.Fields(events) {
		now := time.Unix(int64(1+second), 0)
		sig := s.due(now)
		if event == "trip" {
			sig = s.trip(now, 2*time.Second)
		} else if event != "-" {
			sig = s.receive(unix.SignalNum("SIG"+event), now)
		}
		got = append(got, cmp.Or(strings.TrimPrefix(unix.SignalName(sig), "SIG"), "-"))
	}
	return strings.Join(got, " ")
}

func TestStop(t *testing.T) {
	const s = time.Second
	rewrite := func(from, to syscall.Signal) map[syscall.Signal]syscall.Signal {
		return map[syscall.Signal]syscall.Signal{from: to}
	}
	for name, c := range map[string]struct {
		stop         Stop
		events, want string
	}{
		"no timeout":                      {Stop{}, "TERM - - TERM", "TERM - - TERM"},
		"timeout from the first":          {Stop{Timeout: 2 * s}, "TERM TERM - -", "TERM TERM KILL -"},
		"QUIT is no request":              {Stop{Timeout: s, Delay: s}, "QUIT - -", "QUIT - -"},
		"unless it is the stop signal":    {Stop{Signal: unix.SIGQUIT, Timeout: s, Delay: s}, "QUIT - -", "- QUIT KILL"},
		"TERM still is one":               {Stop{Signal: unix.SIGQUIT, Timeout: s}, "TERM -", "TERM KILL"},
		"others pass a delay":             {Stop{Delay: 2 * s}, "TERM HUP -", "- HUP TERM"},
		"a second ends it":                {Stop{Delay: 2 * s}, "TERM TERM - -", "- TERM - -"},
		"rewritten from a request":        {Stop{Rewrites: rewrite(unix.SIGTERM, unix.SIGHUP), Timeout: s}, "TERM -", "HUP KILL"},
		"rewritten to one":                {Stop{Rewrites: rewrite(unix.SIGHUP, unix.SIGTERM), Timeout: s}, "HUP -", "TERM KILL"},
		"dropped":                         {Stop{Rewrites: rewrite(unix.SIGTERM, 0), Timeout: s}, "TERM - -", "- - -"},
		"watchdog, longer grace":          {Stop{Signal: unix.SIGINT, Timeout: s, Delay: s}, "trip - -", "INT - KILL"},
		"watchdog, longer timeout":        {Stop{Timeout: 3 * s}, "trip - - -", "TERM - - KILL"},
		"watchdog, then kubelet twice":    {Stop{Timeout: 9 * s}, "trip TERM TERM", "TERM - TERM"},
		"watchdog after a request":        {Stop{}, "TERM trip - - -", "TERM - - - -"},
		"a hook is interrupted":           {Stop{Interrupts: true, Timeout: s}, "INT -", "INT KILL"},
		"a hook ignores the stop signal":  {Stop{Interrupts: true, Signal: unix.SIGWINCH}, "WINCH - -", "WINCH TERM -"},
		"a hook's window changes in size": {Stop{Interrupts: true}, "WINCH - -", "WINCH - -"},
	} {
		if got := play(c.stop, c.events); got != c.want {
			t.Errorf("%s: %s gives %s, want %s", name, c.events, got, c.want)
		}
	}
}

func TestLeftoverGrace(t *testing.T) {
	start, s := time.Unix(1, 0), Stop{Timeout: 30 * time.Second}
	graceAt := func(elapsed time.Duration) time.Duration {
		return s.LeftoverGrace(start.Add(elapsed), 5*time.Second)
	}
	unasked := graceAt(0)
	s.receive(unix.SIGTERM, start)
	if got := fmt.Sprint(unasked, graceAt(10*time.Second), graceAt(29*time.Second)); got != "5s 20s 5s" {
		t.Error(got)
	}
}
