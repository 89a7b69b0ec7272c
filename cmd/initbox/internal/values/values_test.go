package values

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"initbox/internal/signals"
)

func check[T comparable](t *testing.T, parse func(string) (T, error), good map[string]T, bad ...string) {
	t.Helper()
	for s, want := range good {
		if got, err := parse(s); got != want || err != nil {
			t.Errorf("%q: got %v, %v; want %v", s, got, err, want)
		}
	}
	for _, s := range bad {
		if got, err := parse(s); err == nil {
			t.Errorf("%q: got %v, want an error", s, got)
		}
	}
}

func TestAsPeopleTypeThem(t *testing.T) {
	check(t, Bool, map[string]bool{"true": true, "1": true, "YES\n": true, "False": false, "off": false}, "", "2", "maybe")
	check(t, Duration, map[string]time.Duration{"30": 30 * time.Second, "1m30s": 90 * time.Second, "0.5": time.Second / 2, "5S": 5 * time.Second, "0": 0, "none": 0},
		"", "-1", "-1s", ".", "1d", "NaN", "1e3", "99999999999999999999")
	check(t, OrOff(Percent), map[string]float64{"80": 80, "80%": 80, "87.5 %": 87.5, "100": 100, "OFF": Off}, "", "0.8", "101", "nan", "80%%")
	check(t, OrOff(AtLeast(0)), map[string]int{"0": 0, "010": 10, "off": Off}, "", "-1", "1.5", "1k", "99999999999")
	check(t, signals.Parse, map[string]syscall.Signal{"TERM": 15, "sigterm": 15, "15": 15, "SIGRTMIN+3": 37, "rtmin": 34, "RTMAX-1": 63, "64": 64},
		"", "SIG", "0", "65", "-15", "RTMIN-1", "RTMAX+1", "TERMINATE")
}

func TestMaxAge(t *testing.T) {
	parse := func(s string) (string, error) {
		name, age, err := MaxAge(s)
		return fmt.Sprint(name, "=", age), err
	}
	check(t, parse, map[string]string{
		"git:10m": "git=10m0s", " git : 90 ": "git=1m30s", "/usr/bin/git:1h": "git=1h0m0s", "tmux: server:1s": "tmux: server=1s", "git:off": "git=0s", "off": "=0s",
	}, "", "git", "10m", ":10m", "git:", "git=10m", "10m:git", "git:-1", "git:1d", "git*:1m", "git:1m,ssh:1m", "git:1m ssh:1m", "git,ssh:1m", "git:1m;ssh:1m",
		"git fetch:1m", "git;ssh:1m", "git|ssh:1m")
}

func TestLists(t *testing.T) {
	for _, c := range []struct{ got, want []string }{
		{Words(" a,b  c,\n"), []string{"a", "b", "c"}},
		{Paths("/a b, /c\n/d,"), []string{"/a b", "/c", "/d"}},
		{Assignments("A=1,2, B=${X:-,C=}\nd=,E=x=1,Y=2\nF=3,g=4"), []string{"A=1,2", "B=${X:-,C=}", "d=", "E=x=1,Y=2", "F=3,g=4"}},
		{URLs("http://a/?x=1,2,http://b, http://c"), []string{"http://a/?x=1,2", "http://b", "http://c"}},
	} {
		if !slices.Equal(c.got, c.want) {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestWhatWePrintReadsBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var forwardable []syscall.Signal
	for sig := syscall.Signal(1); sig <= 64; sig++ {
		if signals.CheckForwardable(sig) == nil {
			forwardable = append(forwardable, sig)
		}
	}
	for range 10_000 {
		d := time.Duration(random.Int64N(1 << random.IntN(50)))
		check(t, Duration, map[string]time.Duration{d.String(): d})
		a, b := forwardable[random.IntN(len(forwardable))], forwardable[random.IntN(len(forwardable))]
		if from, to, err := Rewrite(fmt.Sprintf("%s:%d", strings.ToLower(signals.Name(a)), b)); from != a || to != b || err != nil {
			t.Fatalf("%d:%d reads back as %d:%d, %v", a, b, from, to, err)
		}
	}
}

func FuzzValues(f *testing.F) {
	for _, seed := range []string{"1m30s", "80%", "TERM:0", "rtmin+3:rtmax", "off", ",a,http://b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if d, err := Duration(s); err == nil && d < 0 {
			t.Errorf("duration %v", d)
		}
		if p, err := Percent(s); err == nil && (p < 1 || p > 100 || math.IsNaN(p)) {
			t.Errorf("percentage %v", p)
		}
		if n, err := Between(0, 255)(s); err == nil && n != n&255 {
			t.Errorf("status %v", n)
		}
		if from, to, err := Rewrite(s); err == nil && (from < 1 || from > 64 || signals.CheckForwardable(from) != nil || to < 0 || to > 64) {
			t.Errorf("rewrite %d:%d", from, to)
		}
		if items := slices.Concat(Words(s), Paths(s), URLs(s)); slices.Contains(items, "") {
			t.Errorf("an empty item in %q", items)
		}
	})
}
