package healthz

import (
	"slices"

	"initbox/internal/endpoint"
)

// check is one of the things that are judged.
type check int

const (
	procCheck check = iota
	zombiesCheck
	percentCheck
	tasksCheck
	roomCheck
	httpCheck
	connectCheck
)

// finding is a threshold that is crossed.
type finding struct {
	check check
	// usage is the limit in question. It has no source if that is a hidden one.
	usage usage
	// neighbours says that other containers hold the PIDs, so that restarting this one cannot help.
	neighbours bool
	// warns says that the container is healthy all the same.
	warns  bool
	answer endpoint.Result
}

func (f finding) fails() bool        { return !f.warns }
func (f finding) isAboutPIDs() bool  { return f.check >= percentCheck && f.check <= roomCheck }
func (f finding) failsForPIDs() bool { return f.fails() && f.isAboutPIDs() }

// judge returns a finding for each threshold that m crosses.
func (o Options) judge(m *measurement) (findings []finding) {
	if m.err != nil {
		findings = append(findings, finding{check: procCheck})
	}
	if o.MaxZombies != Off && m.zombies > o.MaxZombies {
		findings = append(findings, finding{check: zombiesCheck})
	}
	percent, overPercent := o.judgePercent(m)
	if overPercent {
		findings = append(findings, percent)
	}
	if o.MaxPIDs != Off && m.tasks > o.MaxPIDs {
		findings = append(findings, finding{check: tasksCheck})
	}
	if room, short := o.judgeRoom(m); short && (room.fails() || !percent.warns) { // One warning is enough.
		findings = append(findings, room)
	}
	return slices.Concat(findings, judgeAnswers(httpCheck, m.answers), judgeAnswers(connectCheck, m.connections))
}

func judgeAnswers(check check, answers []endpoint.Result) (findings []finding) {
	for _, answer := range answers {
		if answer.Failure() != nil {
			findings = append(findings, finding{check: check, answer: answer})
		}
	}
	return findings
}

func (o Options) judgePercent(m *measurement) (finding, bool) {
	worst, crossed := m.worstLimit(func(u usage) bool { return o.MaxPIDPercent != Off && u.percent() > o.MaxPIDPercent })
	worst.check, worst.warns = percentCheck, worst.neighbours
	return worst, crossed
}

func (o Options) judgeRoom(m *measurement) (finding, bool) {
	need := o.need(m.limits)
	isShort := func(u usage) bool { return u.free() < need }
	worst, short := m.worstLimit(isShort)
	if !short && m.hidden && m.free < need {
		short, worst.usage = true, usage{limit: m.tasks + m.free, tasks: m.tasks}
		if others := o.PIDLimit - worst.usage.limit; others > 0 { // What is missing of the declared limit.
			worst.neighbours = !m.isToBlame(usage{limit: o.PIDLimit, tasks: m.tasks + others, others: others}, isShort)
		} else {
			worst.neighbours = !m.seemsToBlame(need)
		}
	}
	worst.check, worst.warns = roomCheck, worst.neighbours && o.MinFreePIDs == Auto
	return worst, short
}

// need returns how many PIDs must be free.
func (o Options) need(limits []usage) int {
	if o.MinFreePIDs != Auto {
		return max(0, o.MinFreePIDs)
	}
	need := 32
	for _, known := range limits {
		need = min(need, known.limit/10)
	}
	return need
}

// worstLimit returns the fullest limit that is crossed, of those that are the container's fault if any is.
func (m *measurement) worstLimit(crossed func(usage) bool) (worst finding, found bool) {
	for _, u := range m.limits {
		if !crossed(u) {
			continue
		}
		neighbours := !m.isToBlame(u, crossed)
		if !found || worst.neighbours && !neighbours || worst.neighbours == neighbours && u.percent() > worst.usage.percent() {
			worst, found = finding{usage: u, neighbours: neighbours}, true
		}
	}
	return worst, found
}

const (
	// pile is how many zombies, processes of one kind, or new tasks it takes to look like a leak.
	pile = 16
	// large is how many tasks it takes for a container to be the likely cause of a shortage.
	large = 64
	// jitter is by how many tasks a steady container may vary.
	jitter = 4
)

// isToBlame reports whether restarting the container would relieve a limit whose usage is known.
func (m *measurement) isToBlame(u usage, crossed func(usage) bool) bool {
	if u.tasks-u.others >= u.others {
		return true
	}
	u.tasks = u.others
	return !crossed(u) && max(m.zombies, m.repeats, m.grown) >= pile
}

// seemsToBlame is isToBlame for a hidden limit, of which only the room that it leaves is known.
func (m *measurement) seemsToBlame(need int) bool {
	// When there was the most room, at most this much of it was not yet ours; and others have since
	// taken at least that much. A refused fork adds one to proven.
	added, taken := m.tasks+need-m.proven, m.proven-m.tasks-m.free
	switch {
	case m.zombies >= pile, m.grown >= pile:
		return true
	case added <= jitter && taken > max(added, 1):
		return false
	}
	return m.repeats >= pile || m.tasks >= large
}
