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

// stuckVerdict returns the reason to fail /healthz whatever the last verdict was, or "". It takes how long the
// present check has been running, its time limit, and the name of the URL or address that it is asking, if any.
func stuckVerdict(running, timeLimit time.Duration, asking string) string {
	if running-timeLimit < stuckAfter {
		return ""
	}
	where := "reading /proc and the like; look for a hung mount, or a process in state D"
	if asking != "" {
		where = "asking " + text.Printable(wording.Short(asking)) + "; see whether the socket's path or /etc/hosts is on a hung mount"
	}
	return fmt.Sprintf(unhealthy+"a check has been stuck for %v while %s", text.Roughly(running), where)
}
