// Package wording puts findings into words: what is wrong, who is responsible, and what to do.
package wording

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"initbox/healthz/internal/judge"
	"initbox/healthz/internal/measure"
	"initbox/internal/endpoint"
	"initbox/internal/sys"
	"initbox/internal/text"
)

// NoProc says that /proc is missing, in a report and in the error of a watchdog that cannot start.
const NoProc = "/proc cannot be read, so processes cannot be counted; mount it in the container"

const raiseDescriptors = "raise the limit (ulimit -n)"

// Describer puts the findings on one container into words.
type Describer struct {
	judge.Thresholds
	Adviser
	OrphanAge time.Duration
	Found     *measure.Container
}

// Describe returns the line for a finding.
func (d Describer) Describe(f judge.Finding) string {
	c := d.Found
	switch f.Check {
	case judge.Proc:
		if sys.OutOfDescriptors(c.Err) {
			return fmt.Sprintf("processes cannot be counted: %v; %s", c.Err, raiseDescriptors)
		}
		return fmt.Sprintf("%s (%v)", NoProc, c.Err)
	case judge.Zombies:
		return fmt.Sprintf("%s (limit %d)%s: %s", text.Count(c.Zombies, "zombie"), d.MaxZombies, d.notCounting(c.YoungZombies), d.parents())
	case judge.Orphans:
		return fmt.Sprintf("%s%s (limit %d): %s; %s",
			text.Count(c.Orphans, "orphan"), d.olderThan(), d.MaxOrphans, measure.ListTrees(c.OldOrphans, c.Orphans), onOrphans(d.Adopter))
	case judge.Blocking:
		return d.blocking()
	case judge.Refused:
		return d.refused()
	case judge.HTTP, judge.Connect:
		return failedAnswer(f)
	}
	return d.shortage(f) + d.notCounting(c.YoungTasks) + ": " + d.holders(f)
}

// Inspected returns the one line on a container that is seen from outside, or "" if nothing is wrong.
func (d Describer) Inspected(findings []judge.Finding) string {
	var parts []string
	if i := slices.IndexFunc(findings, judge.Finding.FailsForPIDs); i >= 0 {
		parts = append(parts, d.Describe(findings[i]))
	} else {
		parts = d.leaks()
	}
	if slices.ContainsFunc(findings, func(f judge.Finding) bool { return f.Check == judge.Refused }) {
		parts = append(parts, d.refused())
	}
	return strings.Join(parts, "; also ")
}

// leaks describes each of the largest leaks. All zombies share one description.
func (d Describer) leaks() (parts []string) {
	toldOfZombies := false
	for _, g := range judge.Leaks(d.Found) {
		switch {
		case g.Kind != measure.Zombies:
			parts = append(parts, g.String()+"; "+d.onGroup(g))
		case !toldOfZombies:
			parts = append(parts, text.Count(d.Found.Zombies, "zombie")+": "+d.parents())
			toldOfZombies = true
		}
	}
	return parts
}

func (d Describer) shortage(f judge.Finding) string {
	u := f.Usage
	switch f.Check {
	case judge.Percent:
		return fmt.Sprintf("%d of %d tasks in use, %g%% of %s (limit %g%%)", u.Tasks, u.Limit, u.ShownPercent(), Setting(u.Source), d.MaxPIDPercent)
	case judge.Tasks:
		return fmt.Sprintf("%s in use (limit %d)", text.Count(d.Found.Tasks, "task"), d.MaxPIDs)
	}
	limit := "a limit that the container cannot see"
	if u.Source != "" {
		limit = fmt.Sprintf("%s of %d", Setting(u.Source), u.Limit)
	}
	return fmt.Sprintf("only %s free (need %d) with %d in use, under %s", text.Count(u.Free(), "PID"), d.Need(d.Found), u.Tasks, limit)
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

// holders says who holds the PIDs in a shortage: processes of this container, or other containers.
func (d Describer) holders(f judge.Finding) string {
	const advice = `so restarting it would not help; look at them with "initbox inspect" on the node, or raise the limit`
	u := f.Usage
	switch {
	case !f.Neighbours:
		return d.suspects()
	case u.Others > 0:
		return fmt.Sprintf("other containers hold %d and this one %d, %s", u.Others, u.Tasks-u.Others, advice)
	}
	return "other containers of the pod may hold the rest, and this one shows no leak, " + advice
}

const noCulprit = "no process of this container is visible; look at the others in the pod, or raise the limit"

// suspects names the groups that hold the tasks, with advice on the first and on any other that matters.
func (d Describer) suspects() string {
	var parts []string
	advised := map[string]bool{}
	for i, g := range judge.Suspects(d.Found) {
		part, advice := g.String(), d.onGroup(g)
		switch {
		case i > 0 && !d.matters(g), advised[advice]: // The group is named without advice.
		case g.Kind == measure.Zombies:
			part += ", " + advice
		case i == 0 && g.Tasks == d.Found.Groups[0].Tasks:
			part += ", the largest user; " + advice
			advised[advice] = true
		default:
			part += "; " + advice
			advised[advice] = true
		}
		parts = append(parts, part)
	}
	return listCulprits(parts)
}

// matters reports whether a group deserves advice even when another is larger.
func (d Describer) matters(g measure.Group) bool {
	switch g.Kind {
	case measure.Threads:
		return g.Tasks > measure.UsualThreads
	case measure.Zombies:
		return g.Tasks >= judge.LeastEvidence
	case measure.Jobs: // With --min-age set, the jobs that count have outlasted the longest run.
		return g.Leaked > 0 || d.MinAge > 0
	default:
		return g.Leaked > 0
	}
}

// parents names the parents of the zombies, with advice on the first.
func (d Describer) parents() string {
	var parts []string
	for _, p := range d.Found.Parents {
		parts = append(parts, p.String())
	}
	if len(parts) > 0 {
		parts[0] += ", " + d.onParent(d.Found.Parents[0])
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

func (d Describer) blocking() string {
	const cure = "set --stuck-after, which ends it only if it stays so"
	all := d.Found.Blocking
	oldest := all[0]
	line := fmt.Sprintf("blocking orphan: %s, %v old, holds a pipe that %s reads, and made no progress in the %v that it was watched; %s",
		oldest.Orphan, text.Roughly(oldest.Age), oldest.Reader, text.Roughly(oldest.StuckFor), d.withOurInit(cure))
	parts := []string{line}
	for _, other := range measure.Few(all)[1:] {
		parts = append(parts, other.Orphan.String())
	}
	return listCulprits(measure.WithOthers(parts, len(all)-len(parts)))
}

func (d Describer) refused() string {
	const advice = "if that was load, limit parallel runs, or raise the limit"
	r := d.Found.Refused
	switch {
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
	switch {
	case sys.OutOfDescriptors(f.Answer.Err):
		advice = raiseDescriptors
	case errors.Is(f.Answer.Err, endpoint.ErrNotAsked):
		advice = "the first answer is about to come"
	case errors.Is(f.Answer.Err, endpoint.ErrNoTLS) && f.Answer.Redirect == "":
		advice = "use http://, or the server's port for TLS"
	case strings.HasPrefix(f.Answer.Redirect, "https:") && f.Answer.Status == 0:
		advice += ", or, if a proxy does its TLS, give --http-header 'X-Forwarded-Proto: https'"
	}
	return fmt.Sprintf("%s %s: %v; %s", verb, Short(f.Answer.Name), f.Answer.Failure(), advice)
}

func (d Describer) olderThan() string {
	if d.OrphanAge < time.Millisecond {
		return ""
	}
	return fmt.Sprint(" older than ", d.OrphanAge)
}

func (d Describer) notCounting(young int) string {
	if young == 0 {
		return ""
	}
	return fmt.Sprintf(", not counting %d younger than %v", young, d.MinAge)
}

// Short cuts a URL or an address to a length that fits in a report.
func Short(name string) string { return text.Truncate(name, 200) }
