package loop

import (
	"testing"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
)

func TestWhoHasBeenAsked(t *testing.T) {
	for name, c := range map[string]struct {
		group bool
		p     procfs.Process
		had   bool
	}{
		"the child":                     {false, procfs.Process{PID: 7, Group: 7, Started: 1}, true},
		"a member of its group":         {false, procfs.Process{PID: 8, Group: 7, Started: 1}, false},
		"a member, under --group":       {true, procfs.Process{PID: 8, Group: 7, Started: 1}, true},
		"one that came later":           {true, procfs.Process{PID: 8, Group: 7, Started: 101}, false},
		"earlier in the request's tick": {true, procfs.Process{PID: 20, Group: 7, Started: 100}, true},
		"later in the request's tick":   {true, procfs.Process{PID: 21, Group: 7, Started: 100}, false},
		"another group":                 {true, procfs.Process{PID: 8, Group: 8, Started: 1}, false},
	} {
		request := Request{Signal: unix.SIGTERM, pid: 7, ToGroup: c.group, Tick: 100, lastPID: 20}
		if got := request.SignalTo(c.p); (got != 0) != c.had {
			t.Errorf("%s: %d", name, got)
		}
	}
}
