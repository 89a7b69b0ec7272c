// Package wording puts findings into words: what is wrong, who is responsible, and what to do.
package wording

import (
	"fmt"
	"slices"
	"strings"

	"initbox/healthz/internal/judge"
	"initbox/healthz/internal/measure"
	"initbox/internal/text"
)

// NoProc also serves in the error of a watchdog that cannot start.
const NoProc = "/proc cannot be read, so processes cannot be counted; mount it in the container"

const raiseDescriptors = "raise the limit (ulimit -n)"

// Account is all that it takes to put the findings on one container into words.
type Account struct {
	judge.Thresholds
	Adviser
	Found *measure.Container
}

// Describe returns the line for a finding.
func (a Account) Describe(f judge.Finding) string {
	c := a.Found
	switch f.Check {
	case judge.Proc:
		if measure.OutOfDescriptors(c.Err) {
			return fmt.Sprintf("processes cannot be counted: %v; %s", c.Err, raiseDescriptors)
		}
		return fmt.Sprintf("%s (%v)", NoProc, c.Err)
	case judge.Zombies:
		return fmt.Sprintf("%s (limit %d)%s: %s", text.Count(c.Zombies, "zombie"), a.MaxZombies, a.butFor(c.YoungZombies), a.parents())
	case judge.Blocking:
		return a.blocking()
	case judge.Refused:
		return a.refused()
	case judge.HTTP, judge.Connect:
		return failedAnswer(f)
	}
	return a.shortage(f) + a.butFor(c.YoungTasks) + ": " + a.holders(f)
}

// Inspected is the one line on a container that is seen from outside, or "" if nothing is wrong.
func (a Account) Inspected(findings []judge.Finding) string {
	var parts []string
	if i := slices.IndexFunc(findings, judge.Finding.FailsForPIDs); i >= 0 {
		parts = append(parts, a.Describe(findings[i]))
	} else {
		parts = a.leaks()
	}
	if slices.ContainsFunc(findings, func(f judge.Finding) bool { return f.Check == judge.Refused }) {
		parts = append(parts, a.refused())
	}
	return strings.Join(parts, "; also ")
}

// leaks has a part for each of the largest leaks, with all zombies as one.
func (a Account) leaks() (parts []string) {
	toldOfZombies := false
	for _, h := range judge.Leaks(a.Found) {
		switch {
		case h.Kind != measure.Zombies:
			parts = append(parts, Holder(h)+"; "+a.onHolder(h))
		case !toldOfZombies:
			parts, toldOfZombies = append(parts, text.Count(a.Found.Zombies, "zombie")+": "+a.parents()), true
		}
	}
	return parts
}

func (a Account) shortage(f judge.Finding) string {
	u := f.Usage
	switch f.Check {
	case judge.Percent:
		return fmt.Sprintf("%d of %d tasks in use, %g%% of %s (limit %g%%)", u.Tasks, u.Limit, u.ShownPercent(), Setting(u.Source), a.MaxPIDPercent)
	case judge.Tasks:
		return fmt.Sprintf("%s in use (limit %d)", text.Count(a.Found.Tasks, "task"), a.MaxPIDs)
	}
	limit := "a limit that the container cannot see"
	if u.Source != "" {
		limit = fmt.Sprintf("%s of %d", Setting(u.Source), u.Limit)
	}
	return fmt.Sprintf("only %s free (need %d) with %d in use, under %s", text.Count(u.Free(), "PID"), a.Need(a.Found), u.Tasks, limit)
}

// Setting names what a person would change to raise a limit.
func Setting(source measure.Source) string {
	switch source {
	case measure.OwnCgroup:
		return "pids.max"
	case measure.ParentCgroup:
		return "a parent cgroup's pids.max"
	case measure.Declared:
		return "--pid-limit"
	case measure.UserLimit:
		return "RLIMIT_NPROC"
	case measure.NodeLimit:
		return "the node's limit"
	}
	return ""
}

func (a Account) holders(f judge.Finding) string {
	const advice = `so restarting it would not help; look at them with "initbox inspect" on the node, or raise the limit`
	switch u := f.Usage; {
	case !f.Neighbours:
		return a.suspects()
	case u.Others > 0:
		return fmt.Sprintf("other containers hold %d and this one %d, %s", u.Others, u.Tasks-u.Others, advice)
	}
	return "other containers of the pod may hold the rest, and this one shows no leak, " + advice
}

const noCulprit = "no process of this container is visible; look at the others in the pod, or raise the limit"

// suspects names the holders of the tasks, with advice on the first and on any other that matters.
func (a Account) suspects() string {
	var parts []string
	advised := map[string]bool{}
	for i, h := range judge.Suspects(a.Found) {
		part, advice := Holder(h), a.onHolder(h)
		switch {
		case i > 0 && !a.matters(h), advised[advice]:
		case h.Kind == measure.Zombies:
			part += ", " + advice
		case i == 0 && h.Tasks == a.Found.Holders[0].Tasks:
			part, advised[advice] = part+", the largest user; "+advice, true
		default:
			part, advised[advice] = part+"; "+advice, true
		}
		parts = append(parts, part)
	}
	return listCulprits(parts)
}

// matters picks the holders that deserve advice though another is larger.
func (a Account) matters(h measure.Holder) bool {
	switch h.Kind {
	case measure.Threads:
		return h.Tasks > measure.UsualThreads
	case measure.Zombies:
		return h.Tasks >= judge.Pile
	case measure.Jobs: // Under --min-age they have outlasted the longest run.
		return h.Leaked.Tasks > 0 || a.MinAge > 0
	default:
		return h.Leaked.Tasks > 0
	}
}

// parents names those of the zombies, with advice on the first.
func (a Account) parents() string {
	var parts []string
	for _, p := range a.Found.Parents {
		parts = append(parts, Parent(p))
	}
	if len(parts) > 0 {
		parts[0] += ", " + a.onParent(a.Found.Parents[0])
	}
	return listCulprits(parts)
}

func listCulprits(parts []string) string {
	switch len(parts) {
	case 0:
		return noCulprit
	case 1:
		return parts[0]
	}
	return parts[0] + "; also " + strings.Join(parts[1:], "; ")
}

func (a Account) blocking() string {
	all := a.Found.Blocking
	oldest := all[0]
	line := fmt.Sprintf("blocking orphan: %s, %v old, holds a pipe that %s reads, which may wait for ever; %s",
		named(oldest.Named), text.Roughly(oldest.Age), named(oldest.Reader), onOrphans(oldest.Init, "it"))
	parts := []string{line}
	for _, other := range all[1:min(len(all), measure.MostNamed)] {
		parts = append(parts, named(other.Named))
	}
	return listCulprits(withOthers(parts, len(all)-len(parts)))
}

func (a Account) refused() string {
	const advice = "if that was load, limit parallel runs, or raise the limit"
	switch r := a.Found.Refused; {
	case !r.WithoutTrials:
		return fmt.Sprintf("a PID limit has refused %s so far, counting any trials of checks; %s", text.Count(r.Total, "fork"), advice)
	case r.New < r.Total:
		return fmt.Sprintf("a PID limit has refused %s since the last check, and %d in all; %s", text.Count(r.New, "fork"), r.Total, advice)
	default:
		return fmt.Sprintf("a PID limit has refused %s; %s", text.Count(r.Total, "fork"), advice)
	}
}

func failedAnswer(f judge.Finding) string {
	verb, advice := "GET", "look at that server's log"
	if f.Check == judge.Connect {
		verb = "connect to"
	}
	if measure.OutOfDescriptors(f.Answer.Err) {
		advice = raiseDescriptors
	}
	f.Answer.Redirect = Short(f.Answer.Redirect)
	return fmt.Sprintf("%s %s: %v; %s", verb, Short(f.Answer.Name), f.Answer.Failure(), advice)
}

func (a Account) butFor(young int) string {
	if young == 0 {
		return ""
	}
	return fmt.Sprintf(", not counting %d younger than %v", young, a.MinAge)
}

// Short bounds a URL or an address.
func Short(name string) string { return text.Truncate(name, 200) }
