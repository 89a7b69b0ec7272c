// Package judge turns the figures of a container into findings. It reads nothing.
package judge

import (
	"slices"

	"initbox/healthz/internal/measure"
	"initbox/internal/endpoint"
)

// These are the values of healthz.Off and healthz.Auto.
const (
	Off  = -1
	Auto = -2
)

// Thresholds have the same meaning as the fields of healthz.Options.
type Thresholds struct {
	MaxZombies    int
	MaxOrphans    int
	MaxPIDPercent float64
	PIDLimit      int
	MaxPIDs       int
	MinFreePIDs   int
}

// Check is one of the things that are judged.
type Check int

// Percent, Tasks and Room are about a shortage of PIDs.
const (
	Proc Check = iota
	Zombies
	Orphans
	Percent
	Tasks
	Room
	Blocking
	Refused
	HTTP
	Connect
	// Checks is the number of checks.
	Checks
)

// Finding is a threshold that is crossed, or other trouble.
type Finding struct {
	Check Check
	// Usage is the limit in question. Its Source is empty for a hidden limit.
	Usage measure.Usage
	// Neighbours says that other containers hold the PIDs, so that restarting this one cannot help.
	Neighbours bool
	// Warns says that the container is healthy all the same.
	Warns bool
	// Answer is the result that failed an HTTP or Connect check.
	Answer endpoint.Result
	// Starting says that the server has never passed that check, and so may still be starting.
	Starting bool
}

// Fails reports whether f makes the container unhealthy.
func (f Finding) Fails() bool { return !f.Warns }

// IsShortage reports whether f is about too few PIDs, by whoever's fault.
func (f Finding) IsShortage() bool { return f.Check >= Percent && f.Check <= Room }

// FailsForPIDs reports whether f is a shortage that makes the container unhealthy.
func (f Finding) FailsForPIDs() bool { return f.Fails() && f.IsShortage() }

// Judge returns a finding for each threshold that c crosses, and for what deserves a warning without one.
func (t Thresholds) Judge(c *measure.Container) (findings []Finding) {
	if c.Err != nil {
		findings = append(findings, Finding{Check: Proc})
	}
	if t.MaxZombies != Off && c.Zombies > t.MaxZombies {
		findings = append(findings, Finding{Check: Zombies})
	}
	if t.MaxOrphans != Off && c.Orphans > t.MaxOrphans {
		findings = append(findings, Finding{Check: Orphans})
	}
	percent, overPercent := t.judgePercent(c)
	if overPercent {
		findings = append(findings, percent)
	}
	if t.MaxPIDs != Off && c.Tasks > t.MaxPIDs {
		findings = append(findings, Finding{Check: Tasks})
	}
	room, short := t.judgeRoom(c)
	repeatsWarning := room.Warns && percent.Warns
	if short && !repeatsWarning {
		findings = append(findings, room)
	}
	if len(c.Blocking) > 0 {
		findings = append(findings, Finding{Check: Blocking, Warns: true})
	}
	// During a shortage, a count that includes the trials of earlier checks tells nothing new.
	mayBeOnlyTrials := !c.Refused.WithoutTrials && slices.ContainsFunc(findings, Finding.IsShortage)
	if c.Refused.New > 0 && !mayBeOnlyTrials {
		findings = append(findings, Finding{Check: Refused, Warns: true})
	}
	return findings
}

func (t Thresholds) judgePercent(c *measure.Container) (Finding, bool) {
	worst, crossed := worstLimit(c, func(u measure.Usage) bool { return t.MaxPIDPercent != Off && u.Percent() > t.MaxPIDPercent })
	worst.Check = Percent
	worst.Warns = worst.Neighbours
	return worst, crossed
}

// judgeRoom reports whether a known or a hidden limit leaves fewer PIDs than must be free.
func (t Thresholds) judgeRoom(c *measure.Container) (Finding, bool) {
	need := t.Need(c)
	isShort := func(u measure.Usage) bool { return u.Free() < need }
	worst, short := worstLimit(c, isShort)
	if !short && c.Hidden && c.Free < need {
		short = true
		worst.Usage = measure.Usage{Limit: c.Tasks + c.Free, Tasks: c.Tasks}
		others := t.PIDLimit - worst.Usage.Limit // The part of a declared limit that is neither ours nor free.
		if others <= 0 {
			others = guessOthers(c, need)
		}
		worst.Neighbours = !isToBlame(c, measure.Usage{Limit: worst.Usage.Limit + others, Tasks: c.Tasks + others, Others: others}, isShort)
	}
	worst.Check = Room
	worst.Warns = worst.Neighbours && t.MinFreePIDs == Auto
	return worst, short
}

// Need returns how many PIDs must be free.
func (t Thresholds) Need(c *measure.Container) int {
	if t.MinFreePIDs != Auto {
		return max(0, t.MinFreePIDs)
	}
	need := 32
	for _, known := range c.Limits {
		need = min(need, known.Limit/10)
	}
	return need
}

// worstLimit returns the worst of the limits that are crossed. A limit that this container is to blame for is
// worse than one that its neighbours fill. Between two of a kind, the fuller is worse.
func worstLimit(c *measure.Container, crossed func(measure.Usage) bool) (worst Finding, found bool) {
	for _, u := range c.Limits {
		if !crossed(u) {
			continue
		}
		neighbours := !isToBlame(c, u, crossed)
		isWorse := u.Percent() > worst.Usage.Percent()
		if neighbours != worst.Neighbours {
			isWorse = !neighbours
		}
		if !found || isWorse {
			worst, found = Finding{Usage: u, Neighbours: neighbours}, true
		}
	}
	return worst, found
}
