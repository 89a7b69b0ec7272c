package healthz

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestTrialIsMadeOrElseNoted(t *testing.T) {
	const cannotSee = "\nnote: cannot see whether a hidden limit leaves PIDs free: "
	for name, c := range map[string]struct {
		onGVisor bool
		minFree  int
		refusal  error
		tries    bool
		// why is that of the note, if there is to be one.
		why string
	}{
		"auto":               {minFree: Auto, tries: true},
		"off":                {minFree: Off},
		"auto on gVisor":     {onGVisor: true, minFree: Auto, why: "a trial can crash a gVisor sandbox"},
		"a number on gVisor": {onGVisor: true, minFree: 8, tries: true},
		"off on gVisor":      {onGVisor: true, minFree: Off},
		"auto, refused":      {minFree: Auto, refusal: unix.EINVAL, tries: true, why: "the trial was refused (invalid argument)"},
		"a number, refused":  {minFree: 8, refusal: unix.EPERM, tries: true, why: "the trial was refused (operation not permitted)"},
	} {
		options := Defaults()
		options.MinFreePIDs = c.minFree
		m := layouts["containerd, v2"].files().monitor(t, options)
		tried := false
		m.checker.own.TryTasks = options.trial(c.onGVisor, func(want int) (int, error) {
			tried = true
			if c.refusal != nil {
				return 0, c.refusal
			}
			return want, nil
		})
		for range 2 {
			if err := m.Check(); err != nil || tried != c.tries {
				t.Errorf("%s: tried is %v, and the check says %v", name, tried, err)
			}
		}
		_, said, _ := strings.Cut(page(m.server, "/healthz"), cannotSee)
		if why, _, _ := strings.Cut(said, ";"); why != c.why {
			t.Errorf("%s: the page is %q", name, page(m.server, "/healthz"))
		}
		if c.why != "" && (m.checker.found.RoomFor != 0 || len(m.warningLog.noted) != 1) {
			t.Errorf("%s: it remembers room for %d tasks, and has logged %q", name, m.checker.found.RoomFor, m.warningLog.noted)
		}
	}
}
