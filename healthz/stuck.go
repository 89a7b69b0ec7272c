package healthz

import (
	"fmt"
	"time"

	"initbox/healthz/internal/wording"
	"initbox/internal/text"
)

// stuckAfter is how long a check may run beyond its own time limits. A container that is merely
// short of CPU needs far less.
const stuckAfter = 30 * time.Second

// progress is how far a running check has got.
type progress struct {
	running, timeLimit time.Duration
	// asking names the URL or the address that the check is working on, if any.
	asking string
}

// stuck returns the reason to fail /healthz whatever the last verdict was, or "".
func (p progress) stuck() string {
	if p.running-p.timeLimit < stuckAfter {
		return ""
	}
	where := "reading /proc and the like; look for a hung mount, or a process in state D"
	if p.asking != "" {
		where = "asking " + text.Printable(wording.Short(p.asking)) + "; see whether the socket's path or /etc/hosts is on a hung mount"
	}
	return fmt.Sprintf("a check has been stuck for %v while %s", text.Roughly(p.running), where)
}

// progress returns a function that tells, on any goroutine, how far a check that begins now has got.
func (c *checker) progress() func() progress {
	began := time.Now()
	var timeLimit time.Duration
	if len(c.targets) > 0 {
		timeLimit = c.HTTPTimeout
	}
	return func() progress { return progress{time.Since(began), timeLimit, c.client.Asking()} }
}
