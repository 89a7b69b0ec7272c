package wording

import (
	"strings"
	"testing"
	"time"

	"initbox/healthz/internal/measure"
)

func TestAdvice(t *testing.T) {
	type parent = measure.Parent
	plain, patient, outside := Adviser{}, Adviser{MinAge: time.Minute}, Adviser{Outside: true}
	on := func(a Adviser, kind measure.Kind, name string, adopter measure.Role) string {
		a.Adopter = adopter
		return a.onGroup(measure.Group{Kind: kind, Name: name, Trees: 20, Tasks: 20, Parent: parent{Role: adopter}})
	}
	for name, c := range map[string]struct{ advice, says, never string }{
		"PID 1":                       {plain.onParent(parent{PID: 1, Role: measure.FirstProcess}), "initbox init", "--min-age"},
		"PID 1 with jobs":             {plain.onParent(parent{PID: 1, Role: measure.FirstProcess, Busy: true}), "--min-age", "never"},
		"an init":                     {plain.onParent(parent{PID: 1, Role: measure.AnInit}), "fallen behind", "initbox init"},
		"has never reaped":            {plain.onParent(parent{NeverReaped: true}), "never waits", "initbox init"},
		"waits for its first job":     {plain.onParent(parent{NeverReaped: true, Busy: true}), "--min-age", "never"},
		"has reaped others":           {plain.onParent(parent{}), "--min-age", "never"},
		"has had its time":            {patient.onParent(parent{}), "1m0s after their start", "set --min-age"},
		"a parent without initbox":    {outside.onParent(parent{Busy: true}), "fix that program", "--min-age"},
		"jobs":                        {on(plain, measure.Jobs, "helm", measure.OurInit), "set --min-age", "wrap"},
		"old jobs":                    {on(patient, measure.Jobs, "helm", measure.OurInit), "--max-age helm:D", "wrap"},
		"jobs without initbox":        {on(outside, measure.Jobs, "helm", measure.AnInit), "with initbox as the init", "--min-age"},
		"jobs with a hostile name":    {on(plain, measure.Jobs, "a;reboot;a", measure.OurInit), "--max-age NAME:D", "reboot"},
		"jobs or orphans of PID 1":    {on(plain, measure.Jobs, "helm", measure.FirstProcess), "if they are orphans", "they are orphans:"},
		"workers":                     {on(patient, measure.Workers, "nginx", measure.OurInit), "configure fewer", "--max-age"},
		"orphans of another init":     {on(plain, measure.Orphans, "ssh", measure.AnInit), "with initbox as the init", "--min-age"},
		"orphans of ours":             {on(outside, measure.Orphans, "ssh", measure.OurInit), "--max-orphan-age (it also ends a wanted detached job)", "as the init"},
		"exec probes":                 {on(patient, measure.Execs, "sh", measure.OurInit), "initbox wrap --timeout", "--max-"},
		"runs of wrap":                {on(plain, measure.WrapRuns, "initbox wrap", measure.OurInit), "limit parallel runs", "initbox wrap"},
		"the threads of our own init": {on(plain, measure.Threads, "initbox", measure.OurInit), "raise the limit", "cap"},
	} {
		if !strings.Contains(c.advice, c.says) || strings.Contains(c.advice, c.never) {
			t.Errorf("%s: %s", name, c.advice)
		}
	}
}
