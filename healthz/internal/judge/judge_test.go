package judge

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"initbox/healthz/internal/measure"
)

var checkNames = map[Check]string{
	Proc: "proc", Zombies: "zombies", Orphans: "orphans", Percent: "percent", Tasks: "tasks", Room: "room", Blocking: "blocking", Refused: "refused",
}

type m measure.Container

// under adds a limit of 300, of which other containers hold so many.
func (c m) under(source measure.Source, others int) m {
	(*measure.Container)(&c).AddLimit(source, 300, c.Tasks+c.YoungTasks+others)
	return c
}

func (c m) beside(others int) m { return c.under(measure.ParentCgroup, others) }

// leaving adds a hidden limit.
func (c m) leaving(free int) m {
	c.Hidden, c.Free = true, free
	return c
}

type verdict struct {
	found m
	set   func(*Thresholds)
	// want names the findings, with a ? after one that only warns, and a > if it points to the neighbours.
	want string
}

func defaults() Thresholds {
	return Thresholds{MaxZombies: 100, MaxOrphans: 500, MaxPIDPercent: 80, PIDLimit: Off, MaxPIDs: Off, MinFreePIDs: Auto}
}

func check(t *testing.T, table map[string]verdict) {
	for name, c := range table {
		thresholds := defaults()
		if c.set != nil {
			c.set(&thresholds)
		}
		var got []string
		for _, f := range thresholds.Judge((*measure.Container)(&c.found)) {
			got = append(got, checkNames[f.Check]+map[bool]string{true: "?"}[f.Warns]+map[bool]string{true: ">"}[f.Neighbours])
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestThresholds(t *testing.T) {
	check(t, map[string]verdict{
		"nothing":                  {found: m{Tasks: 9}},
		"no /proc":                 {found: m{Err: errors.New("")}, want: "proc"},
		"zombies at the threshold": {found: m{Zombies: 100, YoungZombies: 500, Elsewhere: 500}},
		"zombies past it":          {found: m{Zombies: 101}, want: "zombies"},
		"orphans at the threshold": {found: m{Orphans: 500, Orphaned: 2000}},
		"orphans past it":          {found: m{Orphans: 501}, want: "orphans"},
		"tasks at the threshold":   {found: m{Tasks: 50, YoungTasks: 50}, set: func(t *Thresholds) { t.MaxPIDs = 50 }},
		"tasks past it":            {found: m{Tasks: 51}, set: func(t *Thresholds) { t.MaxPIDs = 50 }, want: "tasks"},
		"80%":                      {found: m{Tasks: 240}.under(measure.OwnCgroup, 0)},
		"past 80%":                 {found: m{Tasks: 241}.under(measure.OwnCgroup, 0), want: "percent"},
		"less than a tenth free":   {found: m{Tasks: 271}.under(measure.OwnCgroup, 0), want: "percent room"},
		"full of young work":       {found: m{Tasks: 20, YoungTasks: 280}.under(measure.OwnCgroup, 0)},
		"hidden, enough free":      {found: m{Tasks: 250, Orphaned: 200}.leaving(32)},
		"a leak with room":         {found: m{Tasks: 90, Orphaned: 80, Grown: 80}.beside(100)},
		"all off": {
			found: m{Tasks: 300, Zombies: 300, Orphans: 900}.under(measure.OwnCgroup, 0),
			set:   func(t *Thresholds) { t.MaxZombies, t.MaxOrphans, t.MaxPIDPercent, t.MinFreePIDs = Off, Off, Off, Off },
		},
	})
}

func TestHealthyContainerIsNotBlamed(t *testing.T) {
	check(t, map[string]verdict{
		"small":                              {found: m{Tasks: 9}.beside(270), want: "percent?>"},
		"20 workers, without which it'd fit": {found: m{Tasks: 26}.beside(220), want: "percent?>"},
		"a few zombies and leftovers":        {found: m{Tasks: 40, Zombies: 7, Orphaned: 8, Grown: 15}.beside(220), want: "percent?>"},
		"a leak too small to matter":         {found: m{Tasks: 29, Zombies: 20}.beside(271), want: "percent?>"},
		"the user's other processes hold it": {found: m{Tasks: 9}.under(measure.UserLimit, 280), want: "percent?>"},
		"hidden, small":                      {found: m{Tasks: 9}.leaving(21), want: "room?>"},
		"hidden, 40 workers":                 {found: m{Tasks: 46, Zombies: 2}.leaving(0), want: "room?>"},
		"hidden, large, and had room":        {found: m{Tasks: 200, RoomFor: 232}.leaving(20), want: "room?>"},
		"hidden, had room when nearly so":    {found: m{Tasks: 203, Grown: 3, RoomFor: 232}.leaving(20), want: "room?>"},
		"hidden and declared":                {found: m{Tasks: 100}.under(measure.Declared, 0).leaving(5), set: func(t *Thresholds) { t.PIDLimit = 300 }, want: "room?>"},
		"unless a number is demanded":        {found: m{Tasks: 9}.leaving(21), set: func(t *Thresholds) { t.MinFreePIDs = 32 }, want: "room>"},
	})
}

func TestLeakingContainerIsNotSpared(t *testing.T) {
	ownLimit := []measure.Usage{{Source: measure.OwnCgroup, Limit: 10, Tasks: 9}}
	check(t, map[string]verdict{
		"holds half":                       {found: m{Tasks: 125}.beside(125), want: "percent"},
		"zombies":                          {found: m{Tasks: 70, Zombies: 16}.beside(180), want: "percent"},
		"leftovers":                        {found: m{Tasks: 70, Orphaned: 16}.beside(180), want: "percent"},
		"some of each":                     {found: m{Tasks: 70, Zombies: 6, Orphaned: 5, Stayed: 5}.beside(180), want: "percent"},
		"growth":                           {found: m{Tasks: 70, Grown: 16}.beside(180), want: "percent"},
		"its own limit is near as well":    {found: m{Tasks: 9, Limits: ownLimit}.beside(285), want: "percent"},
		"hidden, large":                    {found: m{Tasks: 64}.leaving(31), want: "room"},
		"hidden, zombies":                  {found: m{Tasks: 26, Zombies: 16, RoomFor: 300}.leaving(31), want: "room"},
		"hidden, daemons after a burst":    {found: m{Tasks: 241, Orphaned: 225, RoomFor: 300}.leaving(9), want: "room"},
		"hidden, growth after a burst":     {found: m{Tasks: 40, Grown: 16, RoomFor: 300}.leaving(9), want: "room"},
		"hidden, had room when smaller":    {found: m{Tasks: 210, RoomFor: 232}.leaving(10), want: "room"},
		"hidden, a refused fork's peak":    {found: m{Tasks: 69, RoomFor: 101}.leaving(31), want: "room"},
		"hidden, declared, and holds half": {found: m{Tasks: 200}.under(measure.Declared, 0).leaving(5), set: func(t *Thresholds) { t.PIDLimit = 300 }, want: "room"},
	})
}

func TestWarningsWithoutAThreshold(t *testing.T) {
	check(t, map[string]verdict{
		"a blocking orphan":            {found: m{Culprits: measure.Culprits{Blocking: []measure.BlockingOrphan{{}}}}, want: "blocking?"},
		"refused forks":                {found: m{Refused: measure.Refused{Total: 5, New: 5}}, want: "refused?"},
		"none since the last check":    {found: m{Refused: measure.Refused{Total: 5, WithoutTrials: true}}},
		"perhaps the trials of a lack": {found: m{Tasks: 9, Refused: measure.Refused{Total: 5, New: 5}}.leaving(9), want: "room?>"},
		"surely not those":             {found: m{Tasks: 9, Refused: measure.Refused{Total: 5, New: 5, WithoutTrials: true}}.leaving(9), want: "room?> refused?"},
	})
}

func TestSuspectsPutAServersUsualThreadsLast(t *testing.T) {
	group := func(kind measure.Kind, tasks int) measure.Group {
		return measure.Group{Kind: kind, Tasks: tasks}
	}
	for threads, want := range map[int][]int{12: {8, 12, 6}, 300: {300, 8, 6}} {
		var c measure.Container
		c.Groups = []measure.Group{group(measure.Threads, threads), group(measure.Jobs, 8), group(measure.Threads, 6), group(measure.Threads, 1)}
		var got []int
		for _, h := range Suspects(&c) {
			got = append(got, h.Tasks)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%v, want %v", got, want)
		}
	}
}

func TestTroubleHasTheWorstFirst(t *testing.T) {
	order := []m{
		m{Tasks: 250}.beside(0),
		m{Tasks: 80, Culprits: measure.Culprits{Groups: []measure.Group{{Kind: measure.Orphans, Leaked: 70}}}}.beside(100),
		m{Tasks: 100, Zombies: 25}.beside(80),
		m{Tasks: 9, Refused: measure.Refused{Total: 400}},
		m{Tasks: 40}.beside(250),
		{Tasks: 500},
		{Tasks: 5},
	}
	trouble := func(c m) Severity {
		found := measure.Container(c)
		return SeverityOf(&found, defaults().Judge(&found))
	}
	for i := range order[1:] {
		if worse, better := trouble(order[i]), trouble(order[i+1]); worse.Compare(better) <= 0 || better.Compare(worse) >= 0 {
			t.Errorf("%+v is not worse than %+v", worse, better)
		}
	}
}
