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
// The mark is lost where PAM resets limits, as under su, and gVisor refuses to set it. So a hook's
// process group, its daemons' sessions and its INITBOX_ENV count as signs too.
type hookDaemons struct {
	tree *proctree.Tree
	// groups are the hooks' own, and sessions are those that their daemons had made at the workload's start.
	groups, sessions []int
	// exportFiles are the values of INITBOX_ENV that initbox made up for the hooks.
	exportFiles []string
	// early are the processes that ran before the workload.
	early map[proctree.Identity]bool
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

// addAllRunning must come before the workload's start, when all that runs comes from hooks.
func (h *hookDaemons) addAllRunning() {
	ours, _ := unix.Getsid(0)
	h.early = map[proctree.Identity]bool{}
	for _, p := range h.tree.Descendants(nobody) {
		h.early[proctree.Identify(p)] = true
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
	return h.early[proctree.Identify(p)] || slices.Contains(h.groups, p.Group) || slices.Contains(h.sessions, p.Session) ||
		h.hasMark(p) || h.hasExportFile(p)
}

// hasMark also knows the mark of an initbox below us. When we run in a hook ourselves, all our
// descendants inherit that hook's mark, which then tells nothing.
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
