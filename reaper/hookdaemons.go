package reaper

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"initbox/internal/environ"
	"initbox/internal/inits"
	"initbox/internal/procfs"
	"initbox/reaper/internal/proctree"
	"initbox/reaper/internal/spawn"
)

// hookDaemons recognizes what the hooks have left running.
//
// The main sign is a mark that each hook gets: see inits.HookMark. The mark is lost where PAM resets
// limits, as under su, and gVisor refuses to set it. So a hook's process group, its daemons' sessions
// and its INITBOX_ENV count as signs too.
type hookDaemons struct {
	tree *proctree.Tree
	// groups are the hooks' process groups, and sessions the sessions that their daemons had when the workload started.
	groups, sessions []int
	// exportFiles are the values of INITBOX_ENV that initbox made up for the hooks.
	exportFiles []string
	// beforeWorkload are the processes that were running when the workload started.
	beforeWorkload map[proctree.Identity]bool
}

// markAsHook marks a program that is about to start. A limit on locks that the user has set wins.
func markAsHook(p *spawn.Program) {
	mark := spawn.Limit{Resource: unix.RLIMIT_LOCKS, Rlimit: unix.Rlimit{Cur: inits.HookMark(os.Getpid()), Max: unix.RLIM_INFINITY}}
	p.Limits = append([]spawn.Limit{mark}, p.Limits...)
}

// addHook records a hook that has started.
func (h *hookDaemons) addHook(pid int, env environ.Env) {
	h.groups = append(h.groups, pid)
	if file := env.Get(environ.ExportsVariable); file != "" {
		h.exportFiles = append(h.exportFiles, file)
	}
}

// addAllRunning records every descendant. Call it before the workload starts, when all of them come from hooks.
func (h *hookDaemons) addAllRunning() {
	ours, _ := unix.Getsid(0)
	h.beforeWorkload = map[proctree.Identity]bool{}
	for _, p := range h.tree.Descendants(spareNone) {
		h.beforeWorkload[proctree.Identify(p)] = true
		if p.Session != ours {
			h.sessions = append(h.sessions, p.Session)
		}
	}
}

// includes reports whether p, or one of its ancestors, comes from a hook.
func (h *hookDaemons) includes(p procfs.Process) bool {
	for !h.showsSign(p) {
		parent, err := h.tree.FS().Process(p.Parent)
		if h.tree.IsTop(p) || err != nil {
			return false
		}
		p = parent
	}
	return true
}

func (h *hookDaemons) showsSign(p procfs.Process) bool {
	return h.beforeWorkload[proctree.Identify(p)] ||
		slices.Contains(h.groups, p.Group) || slices.Contains(h.sessions, p.Session) ||
		h.hasMark(p) || h.hasExportFile(p)
}

// hasMark reports whether p has the mark of our hooks, or of the hooks of an initbox below us. When we
// run in a hook ourselves, all our descendants inherit that hook's mark, so it does not count.
func (h *hookDaemons) hasMark(p procfs.Process) bool {
	limit := h.tree.FS().LockLimit(p.PID)
	return inits.IsHookMark(limit) && limit != h.tree.FS().LockLimit(procfs.Self)
}

func (h *hookDaemons) hasExportFile(p procfs.Process) bool {
	if len(h.exportFiles) == 0 {
		return false
	}
	env, _ := h.tree.FS().Environment(p.PID)
	return slices.Contains(h.exportFiles, environ.Env(env).Get(environ.ExportsVariable))
}
