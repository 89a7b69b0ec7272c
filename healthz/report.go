package healthz

import (
	"fmt"
	"slices"
	"strings"

	"initbox/healthz/internal/judge"
	"initbox/healthz/internal/measure"
	"initbox/healthz/internal/wording"
	"initbox/internal/text"
)

// Report is the outcome of a check. Its JSON form is the output of "initbox health --json".
type Report struct {
	Healthy bool `json:"healthy"`
	// Failures has a line for each failed check: what crossed which threshold, who is responsible,
	// and what to do.
	Failures []string `json:"failures"`
	// Warnings have the form of Failures, but are no reason to restart this container.
	Warnings []string `json:"warnings,omitempty"`
	// Notes say what the check could not see. They have no part in the verdict.
	Notes   []string `json:"notes,omitempty"`
	Zombies Zombies  `json:"zombies"`
	PIDs    PIDs     `json:"pids"`
	// Leftovers count processes of any age, whatever Options.MinAge says.
	Leftovers Leftovers `json:"leftovers"`
	// HTTP has an entry for each of Options.URLs.
	HTTP []Answer `json:"http,omitempty"`
	// Connections has an entry for each of Options.Addresses.
	Connections []Connection `json:"connect,omitempty"`
}

// Zombies describes a container's zombies.
type Zombies struct {
	Count int `json:"count"`
	// Parents are the three processes with the most zombies.
	Parents []Parent `json:"parents"`
	// Young counts the zombies under Options.MinAge, and Elsewhere other containers' zombies. Neither is in Count.
	Young     int `json:"young,omitempty"`
	Elsewhere int `json:"elsewhere,omitempty"`
}

type (
	// Parent is a process with zombies. It has a PID, a Name, their Count, and the most common names of these Children.
	Parent = measure.Parent
	// Leftovers are the live orphans of a container with their descendants: all their Tasks, and the Largest kinds.
	Leftovers = measure.Leftovers
	// Trees are Count processes of one Name and Origin, whose Tasks include those of their descendants.
	Trees = measure.Trees
	// Group is some Tasks with one explanation: the threads of a process, the trees below processes of one Name, or
	// one parent's Zombies.
	Group = measure.Group
)

// PIDs is the state of the fullest known limit.
type PIDs struct {
	// Current is what counts against Limit, which may be shared with other containers.
	Current int `json:"current"`
	// Limit and Percent are nil if no limit is known.
	Limit   *int     `json:"limit"`
	Percent *float64 `json:"percent"`
	// Source is the kind of limit: cgroup, parent-cgroup, rlimit or declared.
	Source string `json:"limit_source,omitempty"`
	// Container counts the tasks of this container alone.
	Container int `json:"container"`
	// Young are the tasks under Options.MinAge, which are in none of the other figures.
	Young int `json:"young,omitempty"`
	// Groups are the three largest groups of tasks. They are set only when the check fails for a shortage of PIDs.
	Groups []Group `json:"users,omitempty"`
	// ForksRefused is nil where the kernel keeps no count.
	ForksRefused *int `json:"forks_refused"`
}

// Answer is the outcome of a GET: a Status, or an Error.
type Answer struct {
	URL    string `json:"url"`
	Status int    `json:"status,omitempty"`
	Error  string `json:"error,omitempty"`
}

// Connection is the outcome of connecting to an address.
type Connection struct {
	Address string `json:"address"`
	Error   string `json:"error,omitempty"`
}

const (
	// reportLimit is what Docker keeps of a check's output.
	reportLimit              = 4096
	unhealthy, warning, note = "unhealthy: ", "warning: ", "note: "
)

func (o Options) describer(found *measure.Container) wording.Describer {
	adviser := wording.Adviser{MinAge: o.MinAge, Adopter: found.Adopter}
	return wording.Describer{Thresholds: o.thresholds(), Adviser: adviser, OrphanAge: o.OrphanAge, Found: found}
}

// describe returns the line for one of several findings, cut to an equal share of the report's length.
func (c *checker) describe(f judge.Finding, several int) string {
	const shortest = 16
	share := reportLimit/several - len(unhealthy+"\n")
	return text.Truncate(text.Printable(c.describer(&c.found).Describe(f)), max(shortest, share))
}

// report describes the last check, whose findings these are.
func (c *checker) report(findings []judge.Finding) Report {
	found := &c.found
	r := Report{
		Healthy: !slices.ContainsFunc(findings, judge.Finding.Fails), Failures: []string{}, Notes: c.describer(found).Notes(),
		Zombies:   Zombies{found.Zombies, found.Parents, found.YoungZombies, found.Elsewhere},
		PIDs:      PIDs{Current: found.Tasks, Container: found.Tasks, Young: found.YoungTasks, ForksRefused: forksRefusedIn(found)},
		Leftovers: found.Leftovers,
	}
	for _, f := range findings {
		if f.Warns {
			r.Warnings = append(r.Warnings, c.describe(f, len(findings)))
		} else {
			r.Failures = append(r.Failures, c.describe(f, len(findings)))
		}
	}
	if c.failsForPIDs() {
		r.PIDs.Groups = measure.Few(found.Groups)
	}
	if fullest, known := found.Fullest(); known {
		r.PIDs.Current = fullest.Tasks
		r.PIDs.Limit = &fullest.Limit
		r.PIDs.Percent = new(fullest.ShownPercent())
		r.PIDs.Source = string(fullest.Source)
	}
	for _, t := range c.servers.targets {
		r.addAnswer(t)
	}
	return r
}

func (r *Report) addAnswer(t *target) {
	name, problem := wording.Short(t.Name), ""
	if t.answer.Err != nil {
		problem = t.answer.Err.Error()
	}
	if t.check == judge.HTTP {
		r.HTTP = append(r.HTTP, Answer{name, t.answer.Status, problem})
	} else {
		r.Connections = append(r.Connections, Connection{name, problem})
	}
	if t.answer.LeftHost {
		r.Notes = append(r.Notes, wording.LeftHost(name))
	}
}

func forksRefusedIn(c *measure.Container) *int {
	if !c.Refused.Known {
		return nil
	}
	return new(c.Refused.Total)
}

// String is one line when healthy, and one for each failure when not. Each warning and note adds a line.
func (r Report) String() string {
	var lines []string
	if r.Healthy {
		lines = append(lines, r.summary())
	} else if len(r.Failures) == 0 {
		lines = append(lines, unhealthy+"no check has been made")
	}
	for _, line := range r.Failures {
		lines = append(lines, unhealthy+line)
	}
	for _, line := range r.Warnings {
		lines = append(lines, warning+line)
	}
	for _, line := range r.Notes {
		lines = append(lines, note+line)
	}
	return text.Truncate(strings.Join(lines, "\n"), reportLimit-1)
}

// summary is the line of a healthy container.
func (r Report) summary() string {
	line := "healthy: " + text.Count(r.Zombies.Count, "zombie")
	if r.PIDs.Limit != nil {
		percent := measure.Usage{Tasks: r.PIDs.Current, Limit: *r.PIDs.Limit}.ShownPercent()
		line += fmt.Sprintf(", %d of %s in use (%g%%)", r.PIDs.Current, text.Count(*r.PIDs.Limit, "task"), percent)
	} else {
		line += fmt.Sprintf(", %s in use, limit unknown", text.Count(r.PIDs.Current, "task"))
	}
	if len(r.HTTP) > 0 {
		line += fmt.Sprintf(", %s answered", text.Count(len(r.HTTP), "URL"))
	}
	if len(r.Connections) > 0 {
		line += fmt.Sprintf(", %s accepted", text.Count(len(r.Connections), "connection"))
	}
	if r.Leftovers.Tasks > 0 {
		line += "; " + text.Count(r.Leftovers.Tasks, "task") + " in orphans: " + measure.ListTrees(r.Leftovers.Largest, 0)
	}
	if r.PIDs.Young > 0 {
		line += fmt.Sprintf("; not counting %s under --min-age", text.Count(r.PIDs.Young, "task"))
	}
	if r.Zombies.Elsewhere > 0 {
		line += "; " + wording.Elsewhere(r.Zombies.Elsewhere)
	}
	return line
}
