package healthz

import (
	"errors"
	"strings"
	"testing"
	"time"

	"initbox/internal/endpoint"
)

var checkNames = map[check]string{
	procCheck: "proc", zombiesCheck: "zombies", percentCheck: "percent", tasksCheck: "tasks", roomCheck: "room", httpCheck: "http", connectCheck: "connect",
}

// under adds a limit of 300, of which other containers hold so many.
func (m measurement) under(from source, others int) measurement {
	m.addLimit(from, 300, m.tasks+m.youngTasks+others)
	return m
}

// leaving adds a hidden limit.
func (m measurement) leaving(free int) measurement {
	m.hidden, m.free = true, free
	return m
}

func TestJudge(t *testing.T) {
	type m = measurement
	for name, c := range map[string]struct {
		found measurement
		set   func(*Options)
		// want names the findings, with a ? after one that only warns, and a > if it points to the neighbours.
		want string
	}{
		"nothing":                  {found: m{tasks: 9}},
		"no /proc":                 {found: m{err: errors.New("")}, want: "proc"},
		"zombies at the threshold": {found: m{zombies: 100, youngZombies: 500, elsewhere: 500}},
		"zombies past it":          {found: m{zombies: 101}, want: "zombies"},
		"tasks at the threshold":   {found: m{tasks: 50, youngTasks: 50}, set: func(o *Options) { o.MaxPIDs = 50 }},
		"tasks past it":            {found: m{tasks: 51}, set: func(o *Options) { o.MaxPIDs = 50 }, want: "tasks"},
		"80%":                      {found: m{tasks: 240}.under(ownCgroup, 0)},
		"past 80%":                 {found: m{tasks: 241}.under(ownCgroup, 0), want: "percent"},
		"less than a tenth free":   {found: m{tasks: 271}.under(ownCgroup, 0), want: "percent room"},
		"full of young work":       {found: m{tasks: 20, youngTasks: 280}.under(ownCgroup, 0)},
		"all off": {
			found: m{tasks: 300, zombies: 300}.under(ownCgroup, 0),
			set:   func(o *Options) { o.MaxZombies, o.MaxPIDPercent, o.MinFreePIDs = Off, Off, Off },
		},

		"a neighbour holds most":             {found: m{tasks: 9}.under(parentCgroup, 270), want: "percent?>"},
		"and we have 40 threads":             {found: m{tasks: 46}.under(parentCgroup, 230), want: "percent?>"},
		"and we leak, too little to matter":  {found: m{tasks: 29, zombies: 20}.under(parentCgroup, 271), want: "percent?>"},
		"and we leak the rest":               {found: m{tasks: 70, zombies: 60}.under(parentCgroup, 180), want: "percent"},
		"and we go on growing":               {found: m{tasks: 70, grown: 16}.under(parentCgroup, 180), want: "percent"},
		"we hold most":                       {found: m{tasks: 130}.under(parentCgroup, 120), want: "percent"},
		"our own limit is near as well":      {found: m{tasks: 9, limits: []usage{{source: ownCgroup, limit: 10, tasks: 9}}}.under(parentCgroup, 285), want: "percent"},
		"the user's other processes hold it": {found: m{tasks: 9}.under(userLimit, 280), want: "percent?>"},

		"hidden, enough free":        {found: m{tasks: 250}.leaving(32)},
		"hidden, we are small":       {found: m{tasks: 9}.leaving(21), want: "room?>"},
		"hidden, 40 threads":         {found: m{tasks: 46, zombies: 2, repeats: 3}.leaving(0), want: "room?>"},
		"hidden, we are large":       {found: m{tasks: 64}.leaving(31), want: "room"},
		"hidden, a pile of zombies":  {found: m{tasks: 26, zombies: 16, proven: 300}.leaving(31), want: "room"},
		"hidden, a pile of daemons":  {found: m{tasks: 26, repeats: 16}.leaving(31), want: "room"},
		"hidden, we go on growing":   {found: m{tasks: 40, grown: 16, proven: 300}.leaving(9), want: "room"},
		"hidden, we had room":        {found: m{tasks: 200, repeats: 40, proven: 232}.leaving(20), want: "room?>"},
		"hidden, we had nearly that": {found: m{tasks: 203, proven: 232}.leaving(20), want: "room?>"},
		"hidden, we had less":        {found: m{tasks: 210, proven: 232}.leaving(10), want: "room"},
		"hidden, a refused fork":     {found: m{tasks: 69, proven: 101}.leaving(31), want: "room"},
		"hidden, a number is set":    {found: m{tasks: 9}.leaving(21), set: func(o *Options) { o.MinFreePIDs = 32 }, want: "room>"},
		"hidden and declared":        {found: m{tasks: 100}.under(declared, 0).leaving(5), set: func(o *Options) { o.PIDLimit = 300 }, want: "room?>"},
		"declared, and we hold most": {found: m{tasks: 200}.under(declared, 0).leaving(5), set: func(o *Options) { o.PIDLimit = 300 }, want: "room"},

		"answers": {
			found: m{answers: []endpoint.Result{{Status: 399}, {Status: 400}}, connections: []endpoint.Result{{}, {Err: errors.New("")}}},
			want:  "http connect",
		},
	} {
		options := Defaults()
		if c.set != nil {
			c.set(&options)
		}
		var got []string
		for _, f := range options.judge(&c.found) {
			got = append(got, checkNames[f.check]+map[bool]string{true: "?"}[f.warns]+map[bool]string{true: ">"}[f.neighbours])
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestAdvice(t *testing.T) {
	plain, patient, outside := adviser{}, adviser{minAge: time.Minute}, adviser{outside: true}
	many := func(parent role) User { return User{Name: "helm", Processes: 20, parent: Parent{role: parent}} }
	for name, c := range map[string]struct{ advice, says, never string }{
		"PID 1":                       {plain.onParent(Parent{PID: 1, role: firstProcess}), "initbox init", "--min-age"},
		"PID 1 with jobs":             {plain.onParent(Parent{PID: 1, role: firstProcess, busy: true}), "--min-age", "never"},
		"an init":                     {plain.onParent(Parent{PID: 1, role: anInit}), "fallen behind", "initbox init"},
		"has never reaped":            {plain.onParent(Parent{neverReaped: true}), "never waits", "initbox init"},
		"waits for its first job":     {plain.onParent(Parent{neverReaped: true, busy: true}), "--min-age", "never"},
		"has reaped others":           {plain.onParent(Parent{}), "--min-age", "never"},
		"has had its time":            {patient.onParent(Parent{}), "1m0s after their start", "set --min-age"},
		"a parent without initbox":    {outside.onParent(Parent{busy: true}), "fix that program", "--min-age"},
		"jobs":                        {plain.onUser(many(ordinary)), "set --min-age", "wrap"},
		"old jobs":                    {patient.onUser(many(ordinary)), "time limit", "wrap"},
		"jobs without initbox":        {outside.onUser(many(ordinary)), "raise the limit", "--min-age"},
		"jobs or orphans of PID 1":    {plain.onUser(many(firstProcess)), "if they are orphans", "--max-orphan-age"},
		"orphans of another init":     {plain.onUser(many(anInit)), "initbox wrap", "--max-orphan-age"},
		"orphans of ours":             {outside.onUser(many(ourInit)), "--max-orphan-age", "--min-age"},
		"runs of wrap":                {plain.onUser(User{Name: wrapName, Processes: 20}), "limit parallel runs", "wrap"},
		"the threads of our own init": {plain.onUser(User{Name: "initbox", Processes: 1}), "raise the limit", "cap"},
	} {
		if !strings.Contains(c.advice, c.says) || strings.Contains(c.advice, c.never) {
			t.Errorf("%s: %s", name, c.advice)
		}
	}
}
