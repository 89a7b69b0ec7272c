package healthz

import (
	"fmt"
	"strings"

	"initbox/internal/httpget"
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

func (r *Report) fail(format string, args ...any) {
	r.Failures = append(r.Failures, text.Printable(fmt.Sprintf(format, args...)))
}

func (r *Report) addAnswer(result httpget.Result) {
	const advice, longestURL = "look at that server's log", 200
	entry := answer{URL: text.Truncate(result.URL, longestURL), Status: result.Status}
	if result.Err != nil {
		entry.Error = result.Err.Error()
		r.fail("GET %s: %v; %s", entry.URL, result.Err, advice)
	} else if result.Status < 200 || result.Status > 399 {
		r.fail("GET %s: status %d (need 200 to 399); %s", entry.URL, result.Status, advice)
	}
	r.HTTP = append(r.HTTP, entry)
}

const unhealthy = "unhealthy: "

// finish gives each failure an equal share of the room, so that none is pushed out.
func (r *Report) finish() {
	const shortest = 16
	r.Healthy = len(r.Failures) == 0
	for i, failure := range r.Failures {
		r.Failures[i] = text.Truncate(failure, max(shortest, reportLimit/len(r.Failures)-len(unhealthy+"\n")))
	}
}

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
