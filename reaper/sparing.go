package reaper

import (
	"slices"

	"initbox/internal/procfs"
	"initbox/reaper/internal/gnupg"
)

// sparing is the one rule for what stays alive when wrap or an age limit ends a tree.
type sparing struct {
	keep []string
	// hooks is nil under wrap, which runs no hooks.
	hooks *hookDaemons
	// servesOthers reports whether a process outside the tree uses the home of one of GnuPG's daemons.
	servesOthers func(daemon procfs.Process) bool
}

// reason says why p is spared, with its children. It returns "" for a process that is to be ended.
func (s sparing) reason(p procfs.Process) string {
	switch {
	case hasName(p, s.keep...):
		return "--keep names it"
	case slices.Contains(gnupg.Daemons, p.Name) && s.servesOthers(p):
		// When its agent goes away, a gpg that is at work prints nothing.
		return sharesHome
	case s.hooks != nil && s.hooks.includes(p):
		return startedByHook
	}
	return ""
}

const (
	sharesHome    = "other runs share its GnuPG home"
	startedByHook = "it comes from a hook, or from a process that ran before the workload"
)

// hasName reports whether p has one of names, each cut to the length that the kernel keeps.
func hasName(p procfs.Process, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return p.Name == name[:min(len(name), procfs.NameLength)] })
}
