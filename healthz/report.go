package healthz

import (
	"slices"
	"strconv"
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
	Zombies  Zombies  `json:"zombies"`
	PIDs     PIDs     `json:"pids"`
	HTTP     []Answer `json:"http,omitempty"`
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
	reportLimit        = 4096
	unhealthy, warning = "unhealthy: ", "warning: "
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

// String is one line when healthy, and one for each failure when not. Each warning adds a line.
func (r Report) String() string {
	var lines []string
	if r.Healthy {
		s := summary{
			zombies: r.Zombies.Count, elsewhere: r.Zombies.Elsewhere, young: r.PIDs.Young,
			usage: usage{tasks: r.PIDs.Current}, urls: len(r.HTTP), addresses: len(r.Connections),
		}
		if s.limited = r.PIDs.Limit != nil; s.limited {
			s.usage.limit = *r.PIDs.Limit
		}
		lines = append(lines, string(s.appendTo(nil)))
	}
	for _, line := range r.Failures {
		lines = append(lines, unhealthy+line)
	}
	for _, line := range r.Warnings {
		lines = append(lines, warning+line)
	}
	return text.Truncate(strings.Join(lines, "\n"), reportLimit-1)
}

// summary is the line of a healthy container, which the watchdog writes without allocating.
type summary struct {
	zombies, elsewhere, young, urls, addresses int
	usage                                      usage
	limited                                    bool
}

func (m *measurement) summary() summary {
	s := summary{zombies: m.zombies, elsewhere: m.elsewhere, young: m.youngTasks, urls: len(m.answers), addresses: len(m.connections)}
	if s.usage, s.limited = m.fullest(); !s.limited {
		s.usage.tasks = m.tasks
	}
	return s
}

func (s summary) appendTo(line []byte) []byte {
	line = appendCount(line, "healthy: ", s.zombies, "zombie", "")
	if s.limited {
		line = strconv.AppendInt(append(line, ", "...), int64(s.usage.tasks), 10)
		line = appendCount(line, " of ", s.usage.limit, "task", " in use (")
		line = append(strconv.AppendFloat(line, s.usage.shownPercent(), 'g', -1, 64), "%)"...)
	} else {
		line = appendCount(line, ", ", s.usage.tasks, "task", " in use, limit unknown")
	}
	if s.urls > 0 {
		line = appendCount(line, ", ", s.urls, "URL", " answered")
	}
	if s.addresses > 0 {
		line = appendCount(line, ", ", s.addresses, "connection", " accepted")
	}
	if s.young > 0 {
		line = appendCount(line, "; not counting ", s.young, "task", " under --min-age")
	}
	if s.elsewhere > 0 {
		line = appendElsewhere(append(line, "; "...), s.elsewhere)
	}
	return line
}

func appendElsewhere(line []byte, zombies int) []byte {
	return appendCount(line, "not counting ", zombies, "zombie", ` of other containers, which "initbox inspect" shows`)
}

func appendCount(line []byte, before string, n int, noun, after string) []byte {
	line = append(append(strconv.AppendInt(append(line, before...), int64(n), 10), ' '), noun...)
	if n != 1 {
		line = append(line, 's')
	}
	return append(line, after...)
}
