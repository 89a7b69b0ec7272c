package healthz

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestImporterIsNotTakenForAnInit(t *testing.T) {
	f := layouts["Docker, v2"].files()
	f.add(live(40, 1, "helm", 1), v2("/"))
	f.add(live(41, 1, "helm", 1), v2("/"))
	options := Defaults()
	options.MaxZombies, options.MinFreePIDs = 1, Off
	m := f.monitor(t, options)
	m.service = Service{}
	if err := m.Check(); !strings.Contains(fmt.Sprint(err), "under PID 1 server, which does not reap") {
		t.Error(err)
	}
	if got := series(page(m.server, "/metrics")); !strings.Contains(got, "initbox_leftover_tasks 0\n") {
		t.Errorf("its own children count as leftovers:\n%s", got)
	}
	if in := inspect(t, f); strings.Contains(in.Table(1000, true), "an init that has fallen behind") {
		t.Error(in.Table(1000, true))
	}
}

func TestZeroAndImpossibleValuesGetAClearAnswer(t *testing.T) {
	var noContext context.Context
	for name, c := range map[string]struct {
		got  any
		want string
	}{
		"no context":            {Inspector{}.Export(noContext, Service{}), "nil context"},
		"no address":            {Inspector{}.Export(t.Context(), Service{}), `cannot listen on "": it must end in a port`},
		"zero Report":           {Report{}, "unhealthy: no check has been made"},
		"a limit with no usage": {Inspection{Containers: []Container{{Limit: new(5)}}}.Table(80, false), "(no cgroup)"},
		"no width":              {Inspection{Notes: []string{"on one line"}}.Table(0, false), "note: on one line\n"},
	} {
		if got := fmt.Sprint(c.got); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q in it", name, got, c.want)
		}
	}
}

func TestTimesThatAreNotPositiveMeanTheDefaults(t *testing.T) {
	for _, unset := range []time.Duration{0, Off, -time.Hour} {
		options := Defaults()
		options.HTTPTimeout, options.MinAge = unset, unset
		if c := (files{}).monitor(t, options).checker; c.HTTPTimeout != Defaults().HTTPTimeout || c.MinAge != 0 {
			t.Errorf("%v has become %+v", unset, c.Options)
		}
	}
}

func TestThresholdsThatNoContainerCanMeetAreOff(t *testing.T) {
	c := (files{}).monitor(t, Options{MaxZombies: Auto, MaxPIDPercent: Auto, MinFreePIDs: MostFreePIDs + 1}).checker
	if c.MaxZombies != Off || c.MaxOrphans != Off || c.MaxPIDPercent != Off || c.MaxPIDs != Off {
		t.Errorf("%+v", c.Options)
	}
}
