package self

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// RoleVariable tells a copy of initbox what another has started it for: a role, a colon, and a
// detail. It never reaches a workload.
const RoleVariable = "INITBOX_INTERNAL_ROLE"

// successorRole is that of a copy which ends the tree of a wrap that was killed.
const successorRole = "successor"

// Succession is what a successor is told.
type Succession struct {
	// Caller started the wrap that was killed.
	Caller int
	// Handover is for spawn.ParseHandover.
	Handover int
}

// SuccessorEnviron returns the environment of a successor, and the start of one more entry, which
// the keeper ends with Succession.Handover.
func SuccessorEnviron(caller int) (env []string, handoverPrefix string) {
	// The first of two entries counts. With one processor, the runtime starts with the fewest threads.
	return slices.Concat([]string{"GOMAXPROCS=1"}, os.Environ()), fmt.Sprintf("%s=%s:%d ", RoleVariable, successorRole, caller)
}

// AsSuccessor reports whether this process is one.
func AsSuccessor() (s Succession, ok bool) {
	detail, ok := strings.CutPrefix(os.Getenv(RoleVariable), successorRole+":")
	if ok {
		_, err := fmt.Sscan(detail, &s.Caller, &s.Handover)
		ok = err == nil
	}
	return s, ok
}
