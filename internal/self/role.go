package self

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// RoleVariable tells a process that initbox has started it for a role. The value is the role, a colon,
// and the role's details. The variable never reaches a workload.
const RoleVariable = "INITBOX_INTERNAL_ROLE"

// successorRole is the role of a process that ends the tree of a wrap that was killed.
const successorRole = "successor"

// Succession holds the details of the successor's role.
type Succession struct {
	// Caller is the PID of the process that started the killed wrap.
	Caller int
	// Handover is the keeper's state, for spawn.ParseHandover.
	Handover int
}

// SuccessorEnviron returns the environment of a successor, without RoleVariable. handoverPrefix is the
// start of that variable's entry, to which the keeper appends Succession.Handover.
func SuccessorEnviron(caller int) (env []string, handoverPrefix string) {
	// With one processor, the runtime starts with the fewest threads. This entry comes first, and so
	// wins over an inherited GOMAXPROCS.
	env = slices.Concat([]string{"GOMAXPROCS=1"}, os.Environ())
	return env, fmt.Sprintf("%s=%s:%d ", RoleVariable, successorRole, caller)
}

// AsSuccessor reports whether this process was started as a successor, and with which details.
func AsSuccessor() (s Succession, ok bool) {
	detail, ok := strings.CutPrefix(os.Getenv(RoleVariable), successorRole+":")
	if ok {
		_, err := fmt.Sscan(detail, &s.Caller, &s.Handover)
		ok = err == nil
	}
	return s, ok
}
