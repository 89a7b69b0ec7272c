package wording

import (
	"fmt"
	"strings"
	"time"

	"initbox/healthz/internal/measure"
	"initbox/internal/proc"
)

// Adviser says what to do about a culprit, and claims no more than is known.
type Adviser struct {
	MinAge time.Duration
	// Outside says that the container does not run our checks, so their flags are no cure.
	Outside bool
	// Adopter is the role of the process that adopts the container's orphans.
	Adopter measure.Role
}

const (
	raiseLimit = "or raise the limit"
	// endOrphans includes its caution, so that the flag is never advised without it.
	endOrphans = "set --max-orphan-age (it also ends a wanted detached job)"
)

// suggestsMinAge reports whether --min-age applies to the container, and is not set yet.
func (a Adviser) suggestsMinAge() bool { return a.MinAge == 0 && !a.Outside }

// onParent returns the advice that follows the name of a parent of zombies.
func (a Adviser) onParent(p measure.Parent) string {
	const startInit, noInit = `does not reap; start it with "initbox init --"`, "so no init can help"
	const fix = "fix that program to wait for its children"
	var advice, orMinAge string
	switch {
	case p.Role >= measure.AnInit:
		return "an init that has fallen behind; see whether it is stopped, or short of CPU"
	case p.Role == measure.FirstProcess:
		advice = "which " + startInit
		if p.PID != 1 {
			advice = "which is PID 1 of its namespace and " + startInit
		}
		if p.Busy {
			orMinAge = "; if they are its own jobs and it waits for them later, set --min-age"
		}
	case p.NeverReaped && !p.Busy:
		advice = "which is alive and never waits for them (it has reaped no child so far), " + noInit + "; " + fix
		orMinAge = ", or set --min-age if it does so later"
	case a.MinAge > 0:
		advice = fmt.Sprintf("which is alive and has not waited for them %v after their start, %s; %s, or raise --min-age", a.MinAge, noInit, fix)
	default:
		advice = "which is alive and has not waited for them yet, " + noInit + "; if they stay, " + fix
		orMinAge = "; if it waits for them later, set --min-age"
	}
	if a.suggestsMinAge() {
		advice += orMinAge
	}
	return advice
}

// onGroup returns the advice that follows the name of a group of tasks.
func (a Adviser) onGroup(g measure.Group) string {
	var advice string
	switch g.Kind {
	case measure.Zombies:
		return a.onParent(g.Parent)
	case measure.Orphans:
		return "they are orphans: " + onOrphans(a.Adopter)
	case measure.Execs:
		return `they were started from outside, as exec probes are, and a runtime may leave one running that has timed out; ` +
			`put "initbox wrap --timeout D --" before the probe's command`
	case measure.Threads:
		advice = "cap its threads, " + raiseLimit
		if proc.IsInitbox(g.Name) || g.Tasks <= measure.UsualThreads {
			advice = "raise the limit"
		}
	case measure.Workers:
		advice = "if they are their parent's workers, configure fewer, " + raiseLimit + "; if they are jobs, " + a.onLoad() + "; if they are stuck, give them a time limit"
	case measure.WrapRuns:
		advice = a.onJobs(g, "give wrap a --timeout")
	case measure.Jobs:
		advice = a.onJobs(g, a.timeLimit(g))
		if g.Parent.Role == measure.FirstProcess { // The orphans of a PID 1 that is no init may look like its children.
			advice += "; if they are orphans, " + onOrphans(measure.FirstProcess)
		}
	}
	if g.Orphan != nil && a.Adopter == measure.OurInit {
		advice += "; if that orphan is not wanted, " + endOrphans
	}
	return advice
}

// onJobs returns the advice on children that may be at work, or stuck.
func (a Adviser) onJobs(g measure.Group, cure string) string {
	switch {
	case a.MinAge > 0:
		return fmt.Sprintf("they have run for over %v: if they are stuck, %s; or else raise --min-age or the limit", a.MinAge, cure)
	case g.Leaked == g.Tasks:
		return fmt.Sprintf("they have run for over %v: if they are stuck, %s; if they are at work, %s", measure.DefaultOldAge, cure, a.onLoad())
	}
	return "if they are at work, " + a.onLoad() + "; if they are stuck, " + cure
}

// onLoad returns the advice for tasks that are real work.
func (a Adviser) onLoad() string {
	if a.suggestsMinAge() {
		return "set --min-age above the longest run, limit parallel runs, " + raiseLimit
	}
	return "limit parallel runs, " + raiseLimit
}

// timeLimit advises --max-age. It spells out the process's name only if the name is safe to paste into a shell.
func (a Adviser) timeLimit(g measure.Group) string {
	if g.FromHook {
		return `have the hook's daemon run them under "initbox wrap --timeout D --"`
	}
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	name := g.Name
	if name == "" || strings.Trim(name, plain) != "" {
		name = "NAME"
	}
	return a.withOurInit("give them a time limit with --max-age " + name + ":D (it also ends a wanted one of that name, and frees no PID if their parent never waits for them)")
}

// onOrphans returns the cure for the orphans of an adopter with this role.
func onOrphans(adopter measure.Role) string {
	const wrap = `run what leaves them behind under "initbox wrap --"`
	if adopter == measure.OurInit {
		return endOrphans + ", or " + wrap
	}
	return wrap + ", or, with initbox as the init, " + endOrphans
}

// withOurInit takes a cure that is a flag of initbox's init, and says so if the container has another init.
func (a Adviser) withOurInit(cure string) string {
	if a.Adopter == measure.OurInit {
		return cure
	}
	return "with initbox as the init, " + cure
}
