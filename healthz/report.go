package healthz

import (
	"fmt"
	"slices"
	"strings"

	"initbox/internal/endpoint"
	"initbox/internal/text"
)

// Report is the outcome of a check. Its JSON form is the output of "initbox health --json".
type Report struct {
	Healthy bool `json:"healthy"`
	// Failures has a line for each failed check: what crossed which threshold, who is responsible,
	// and what to do.
	Failures []string `json:"failures"`
	// Warnings are such lines for what a restart of this container would not cure.
	Warnings []string `json:"warnings,omitempty"`
	// Notes say what the check could not see. They have no part in the verdict.
	Notes   []string `json:"notes,omitempty"`
	Zombies Zombies  `json:"zombies"`
	PIDs    PIDs     `json:"pids"`
	HTTP    []Answer `json:"http,omitempty"`
	// Connections has an entry for each of Options.Addresses.
	Connections []Connection `json:"connect,omitempty"`
}

// Zombies are a container's.
type Zombies struct {
	Count int `json:"count"`
	// Parents are the three with the most.
	Parents []Parent `json:"parents"`
	// Young and Elsewhere are not in Count: those under Options.MinAge, and other containers'.
	Young     int `json:"young,omitempty"`
	Elsewhere int `json:"elsewhere,omitempty"`
}

// Parent is a process with zombies.
type Parent struct {
	PID   int    `json:"pid"`
	Name  string `json:"name"`
	Count int    `json:"count"`
	// Children are its most common zombies.
	Children []Children `json:"children"`

	role role
	// busy says that it has a live child, which it may be waiting for.
	neverReaped, busy bool
}

// Children are the zombies of one name.
type Children struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

// PIDs is the state of the fullest known limit.
type PIDs struct {
	// Current is what counts against Limit, which may be shared with other containers.
	Current   int      `json:"current"`
	Limit     *int     `json:"limit"`
	Percent   *float64 `json:"percent"`
	Source    string   `json:"limit_source,omitempty"`
	Container int      `json:"container"`
	// Young are the tasks under Options.MinAge, which are in none of the other figures.
	Young int `json:"young,omitempty"`
	// Users are the three largest, after a failure.
	Users []User `json:"users,omitempty"`
}

// User is a group of tasks with one explanation: the processes of one name, or one parent's zombies.
type User struct {
	Name      string `json:"name"`
	Tasks     int    `json:"tasks"`
	Processes int    `json:"processes"`
	// Zombies says that the tasks are the zombies of the process called Name.
	Zombies bool `json:"zombies"`

	// pid is that of the first live process. Of the parent of live ones, only the role is known.
	pid    int
	parent Parent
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

// report describes the last check.
func (c *checker) report() Report {
	m := &c.found
	a := account{Options: c.Options, adviser: adviser{minAge: c.MinAge}, found: m, parents: c.census.parents(c.counted.zombies)}
	if slices.ContainsFunc(c.findings, finding.failsForPIDs) {
		c.listLive()
		a.users = c.census.users(c.counted.live, a.parents)
	}
	r := Report{
		Healthy: !slices.ContainsFunc(c.findings, finding.fails), Failures: []string{},
		Zombies: Zombies{m.zombies, a.parents, m.youngZombies, m.elsewhere},
		PIDs:    PIDs{Current: m.tasks, Container: m.tasks, Young: m.youngTasks, Users: a.users},
	}
	for _, f := range c.findings {
		const shortest = 16
		share := reportLimit/len(c.findings) - len(unhealthy+"\n") // So that none is pushed out.
		if line := text.Truncate(text.Printable(a.describe(f)), max(shortest, share)); f.warns {
			r.Warnings = append(r.Warnings, line)
		} else {
			r.Failures = append(r.Failures, line)
		}
	}
	if m.untried != nil {
		r.Notes = append(r.Notes, describeUntried(m.untried, c.PIDLimit > 0))
	}
	if fullest, known := m.fullest(); known {
		r.PIDs.Current, r.PIDs.Limit, r.PIDs.Percent, r.PIDs.Source = fullest.tasks, &fullest.limit, new(fullest.shownPercent()), fullest.key
	}
	for _, result := range m.answers {
		r.HTTP = append(r.HTTP, Answer{short(result.Name), result.Status, errorOf(result)})
	}
	for _, result := range m.connections {
		r.Connections = append(r.Connections, Connection{short(result.Name), errorOf(result)})
	}
	return r
}

func errorOf(result endpoint.Result) string {
	if result.Err == nil {
		return ""
	}
	return result.Err.Error()
}

// String is one line when healthy, and one for each failure when not. Each warning and note adds a line.
func (r Report) String() string {
	var lines []string
	if r.Healthy {
		lines = append(lines, r.summary())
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
		percent := usage{tasks: r.PIDs.Current, limit: *r.PIDs.Limit}.shownPercent()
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
	if r.PIDs.Young > 0 {
		line += fmt.Sprintf("; not counting %s under --min-age", text.Count(r.PIDs.Young, "task"))
	}
	if r.Zombies.Elsewhere > 0 {
		line += "; " + describeElsewhere(r.Zombies.Elsewhere)
	}
	return line
}

func describeElsewhere(zombies int) string {
	return fmt.Sprintf(`not counting %s of other containers, which "initbox inspect" shows`, text.Count(zombies, "zombie"))
}
