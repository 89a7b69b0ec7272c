package reaper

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
func play(s stop, events string) string {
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
		stop         stop
		events, want string
	}{
		"no timeout":                      {stop{}, "TERM - - TERM", "TERM - - TERM"},
		"timeout from the first":          {stop{timeout: 2 * s}, "TERM TERM - -", "TERM TERM KILL -"},
		"QUIT is no request":              {stop{timeout: s, delay: s}, "QUIT - -", "QUIT - -"},
		"unless it is the stop signal":    {stop{signal: unix.SIGQUIT, timeout: s, delay: s}, "QUIT - -", "- QUIT KILL"},
		"TERM still is one":               {stop{signal: unix.SIGQUIT, timeout: s}, "TERM -", "TERM KILL"},
		"others pass a delay":             {stop{delay: 2 * s}, "TERM HUP -", "- HUP TERM"},
		"a second ends it":                {stop{delay: 2 * s}, "TERM TERM - -", "- TERM - -"},
		"rewritten from a request":        {stop{rewrites: rewrite(unix.SIGTERM, unix.SIGHUP), timeout: s}, "TERM -", "HUP KILL"},
		"rewritten to one":                {stop{rewrites: rewrite(unix.SIGHUP, unix.SIGTERM), timeout: s}, "HUP -", "TERM KILL"},
		"dropped":                         {stop{rewrites: rewrite(unix.SIGTERM, 0), timeout: s}, "TERM - -", "- - -"},
		"watchdog, longer grace":          {stop{signal: unix.SIGINT, timeout: s, delay: s}, "trip - -", "INT - KILL"},
		"watchdog, longer timeout":        {stop{timeout: 3 * s}, "trip - - -", "TERM - - KILL"},
		"watchdog, then kubelet twice":    {stop{timeout: 9 * s}, "trip TERM TERM", "TERM - TERM"},
		"watchdog after a request":        {stop{}, "TERM trip - - -", "TERM - - - -"},
		"a hook is interrupted":           {stop{interrupts: true, timeout: s}, "INT -", "INT KILL"},
		"a hook ignores the stop signal":  {stop{interrupts: true, signal: unix.SIGWINCH}, "WINCH - -", "WINCH TERM -"},
		"a hook's window changes in size": {stop{interrupts: true}, "WINCH - -", "WINCH - -"},
	} {
		if got := play(c.stop, c.events); got != c.want {
			t.Errorf("%s: %s gives %s, want %s", name, c.events, got, c.want)
		}
	}
}

func TestLeftoverGrace(t *testing.T) {
	start, s := time.Unix(1, 0), stop{timeout: 30 * time.Second}
	graceAt := func(elapsed time.Duration) time.Duration {
		return s.leftoverGrace(start.Add(elapsed), 5*time.Second)
	}
	unasked := graceAt(0)
	s.receive(unix.SIGTERM, start)
	if got := fmt.Sprint(unasked, graceAt(10*time.Second), graceAt(29*time.Second)); got != "5s 20s 5s" {
		t.Error(got)
	}
}
