package ending

import (
	"slices"

	"initbox/internal/procfs"
	"initbox/reaper/internal/gnupg"
)

// Sparing is the one rule for what stays alive when wrap or a limit ends a tree.
type Sparing struct {
	Keep []string
	// ServesOthers reports whether a process outside the tree uses the home of one of GnuPG's daemons.
	ServesOthers func(daemon procfs.Process) bool
	// ComesFromHook is nil under wrap, which runs no hooks.
	ComesFromHook func(procfs.Process) bool
}

// Reason says why p is spared, with its children. It returns "" for a process that is to be ended.
func (s Sparing) Reason(p procfs.Process) string {
	switch {
	case p.HasName(s.Keep...):
		return "--keep names it"
	case slices.Contains(gnupg.Daemons, p.Name) && s.ServesOthers(p):
		// When its agent goes away, a gpg that is at work prints nothing.
		return sharesHome
	case s.ComesFromHook != nil && s.ComesFromHook(p):
		return startedByHook
	}
	return ""
}

const (
	sharesHome    = "other runs share its GnuPG home"
	startedByHook = "it comes from a hook, or from a process that ran before the workload"
)
