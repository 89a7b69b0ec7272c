package healthz

import (
	"fmt"
	"strings"
	"time"

	"initbox/internal/inits"
	"initbox/internal/text"
)

// adviser says what to do about a culprit, and claims no more than is known.
type adviser struct {
	minAge time.Duration
	// outside says that the container does not run our checks, so their flags are no cure.
	outside bool
}

// suggestsMinAge reports whether that flag is there to be set.
func (a adviser) suggestsMinAge() bool { return a.minAge == 0 && !a.outside }

// onParent follows the name of a parent of zombies.
func (a adviser) onParent(p Parent) string {
	const startInit, noInit = `does not reap; start it with "initbox init --"`, "so no init can help"
	const fix = "fix that program to wait for its children"
	var advice, unless string
	switch {
	case p.role >= anInit:
		return "an init that has fallen behind; see whether it is stopped, or short of CPU"
	case p.role == firstProcess:
		advice = "which " + startInit
		if p.PID != 1 {
			advice = "which is PID 1 of its namespace and " + startInit
		}
		if p.busy {
			unless = "; if they are its own jobs and it waits for them later, set --min-age"
		}
	case p.neverReaped && !p.busy:
		advice = "which is alive and never waits for them (it has reaped no child so far), " + noInit + "; " + fix
		unless = ", or set --min-age if it does so later"
	case a.minAge > 0:
		advice = fmt.Sprintf("which is alive and has not waited for them %v after their start, %s; %s, or raise --min-age", a.minAge, noInit, fix)
	default:
		advice = "which is alive and has not waited for them yet, " + noInit + "; if they stay, " + fix
		unless = "; if it waits for them later, set --min-age"
	}
	if a.suggestsMinAge() {
		advice += unless
	}
	return advice
}

// onUser follows the description of the largest user of tasks.
func (a adviser) onUser(u User) string {
	const largest, raise = "the largest user; ", "or raise the limit"
	const wrap = `run what leaves them behind under "initbox wrap --"`
	load := "limit parallel runs, " + raise
	if a.suggestsMinAge() {
		load = "set --min-age above the longest run, " + load
	}
	switch {
	case u.Zombies:
		return a.onParent(u.parent)
	case u.Name == wrapName:
		return largest + load
	case u.Processes == 1 && inits.IsInitbox(u.Name):
		return largest + "raise the limit"
	case u.Processes == 1:
		return largest + "cap its threads, " + raise
	case u.parent.role == anInit:
		return largest + "they are orphans: " + wrap + ", " + raise
	case u.parent.role == ourInit:
		return largest + "they are orphans: set --max-orphan-age, " + wrap + ", " + raise
	case u.parent.role == firstProcess: // Its orphans look like its children.
		return largest + "if they are its jobs, " + load + "; if they are orphans, " + wrap
	case a.minAge > 0:
		return largest + fmt.Sprintf("they have run for over %v: give them a time limit if they are stuck, or else raise --min-age or the limit", a.minAge)
	}
	return largest + "if they are at work, " + load + "; if they are stuck, give them a time limit"
}

func (p Parent) String() string {
	var children []string
	rest := p.Count
	for _, child := range p.Children {
		children = append(children, fmt.Sprintf("%d %s", child.Count, child.Name))
		rest -= child.Count
	}
	if rest > 0 {
		children = append(children, text.Count(rest, "other"))
	}
	return fmt.Sprintf("%s under PID %d %s", strings.Join(children, ", "), p.PID, p.Name)
}

func (u User) String() string {
	switch {
	case u.Zombies:
		return "zombies (" + u.parent.String() + ")"
	case u.Name == wrapName:
		return fmt.Sprintf("%s in %s of %s", text.Count(u.Tasks, "task"), text.Count((u.Processes+1)/2, "run"), wrapName)
	case u.Processes == 1:
		return fmt.Sprintf("%s of PID %d %s", text.Count(u.Tasks, "thread"), u.pid, u.Name)
	}
	return fmt.Sprintf("%d tasks in %d live %s processes", u.Tasks, u.Processes, u.Name)
}

// blame names the culprits, with advice on the first.
func blame[T fmt.Stringer](culprits []T, advise func(T) string) string {
	if len(culprits) == 0 {
		return "no process of this container is visible; look at the others in the pod, or raise the limit"
	}
	line, joint := culprits[0].String()+", "+advise(culprits[0]), "; also "
	for _, other := range culprits[1:] {
		line, joint = line+joint+other.String(), "; "
	}
	return line
}
