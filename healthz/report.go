package healthz

import (
	"fmt"
	"strings"

	"initbox/internal/endpoint"
	"initbox/internal/text"
)

const (
	// reportLimit is what Docker keeps of a check's output.
	reportLimit = 4096
	// mostNamed is how many culprits of one kind a report lists.
	mostNamed = 3
)

// Report is the outcome of a check. Its JSON form is the output of "initbox health --json".
type Report struct {
	Healthy bool `json:"healthy"`
	// Failures has a line for each failed check: what crossed which threshold, who is responsible,
	// and what to do.
	Failures []string `json:"failures"`
	Zombies  zombies  `json:"zombies"`
	PIDs     pids     `json:"pids"`
	HTTP     []answer `json:"http,omitempty"`
}

type zombies struct {
	Count   int      `json:"count"`
	Parents []parent `json:"parents"`
}

type pids struct {
	// Current is what counts against Limit, which may be shared with other containers.
	Current   int      `json:"current"`
	Limit     *int     `json:"limit"`
	Percent   *float64 `json:"percent"`
	Source    string   `json:"limit_source,omitempty"`
	Container int      `json:"container"`
	Users     []user   `json:"users,omitempty"`
}

type answer struct {
	URL    string `json:"url"`
	Status int    `json:"status,omitempty"`
	Error  string `json:"error,omitempty"`
}

const unhealthy = "unhealthy: "

// report describes the last check.
func (c *checker) report() Report {
	const shortest = 16
	r := Report{
		Healthy: len(c.failures) == 0, Failures: []string{},
		Zombies: zombies{len(c.zombies), c.parents()},
		PIDs:    pids{Current: c.tasks, Container: c.tasks, Users: c.users},
	}
	for _, failure := range c.failures {
		share := reportLimit/len(c.failures) - len(unhealthy+"\n") // So that none is pushed out.
		r.Failures = append(r.Failures, text.Truncate(text.Printable(failure), max(shortest, share)))
	}
	if fullest, known := c.fullest(); known {
		r.PIDs.Current, r.PIDs.Limit, r.PIDs.Percent, r.PIDs.Source = fullest.tasks, &fullest.limit, new(fullest.shownPercent()), fullest.key
	}
	for _, result := range c.answers {
		entry := answer{URL: shortURL(result), Status: result.Status}
		if result.Err != nil {
			entry.Error = result.Err.Error()
		}
		r.HTTP = append(r.HTTP, entry)
	}
	return r
}

func shortURL(result endpoint.Result) string { return text.Truncate(result.Name, 200) }

// String is one line when healthy, and one for each failure when not.
func (r Report) String() string {
	if !r.Healthy {
		return text.Truncate(unhealthy+strings.Join(r.Failures, "\n"+unhealthy), reportLimit-1)
	}
	line := fmt.Sprintf("healthy: %s, ", text.Count(r.Zombies.Count, "zombie"))
	if r.PIDs.Limit == nil {
		line += text.Count(r.PIDs.Current, "task") + " in use, limit unknown"
	} else {
		line += fmt.Sprintf("%d of %d tasks in use (%g%%)", r.PIDs.Current, *r.PIDs.Limit, *r.PIDs.Percent)
	}
	if len(r.HTTP) > 0 {
		line += ", " + text.Count(len(r.HTTP), "URL") + " answered"
	}
	return line
}
