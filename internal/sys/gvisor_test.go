package sys

import "testing"

func TestGVisorIsKnownByItsUname(t *testing.T) {
	for _, c := range []struct {
		release, version string
		want             bool
	}{
		{"4.4.0", "#1 SMP Sun Jan 10 15:06:54 PST 2016", true},
		{"4.19.0-gvisor", "#1 SMP Sun Jan 10 15:06:54 PST 2016", true},
		{"6.1.0-gvisor", "#1 SMP", true},
		{"4.4.0-210-generic", "#242-Ubuntu SMP Fri Apr 16 09:57:56 UTC 2021", false},
		{"", "", false},
	} {
		if got := isGVisor(c.release, c.version); got != c.want {
			t.Errorf("%s %s: %v", c.release, c.version, got)
		}
	}
}
