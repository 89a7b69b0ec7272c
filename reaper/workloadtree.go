package reaper

import (
	"slices"

	"initbox/internal/inits"
	"initbox/internal/procfs"
	"initbox/reaper/internal/gnupg"
	"initbox/reaper/internal/proctree"
)

// workloadTree answers what an age limit has to know about the workload and its descendants.
type workloadTree struct {
	tree  *proctree.Tree
	hooks *hookDaemons
	pid   int
	// gnupgHome is the one that the workload was started with.
	gnupgHome gnupg.Home
}

func newWorkloadTree(tree *proctree.Tree, hooks *hookDaemons, env []string) *workloadTree {
	return &workloadTree{tree: tree, hooks: hooks, gnupgHome: gnupg.HomeIn(env)}
}

func (w *workloadTree) processes() []procfs.Process {
	return w.tree.Descendants(func(p procfs.Process) bool { return p.Zombie() || w.tree.IsTop(p) && p.PID != w.pid })
}

// isMain reports whether p is the workload. Charts often put one init behind another, and then the
// program that the inner one runs is the workload too.
func (w *workloadTree) isMain(p procfs.Process) bool {
	if w.tree.IsTop(p) {
		return p.PID == w.pid
	}
	parent, err := w.tree.FS().Process(p.Parent)
	if err != nil {
		return false
	}
	if isInit, _ := inits.Recognize(w.tree.FS(), parent); !isInit || !w.isMain(parent) {
		return false
	}
	// The other children of an init are its hooks' daemons, and orphans, which are younger.
	return !slices.ContainsFunc(w.processes(), func(sibling procfs.Process) bool {
		return sibling.Parent == p.Parent && sibling.Started < p.Started && !w.hooks.includes(sibling)
	})
}

// usesHomeOf reports whether the workload, or a run that is still going on below it, has the home
// of one of GnuPG's daemons. That covers each home that a wrap below us takes for shared. The homes
// are compared by their paths alone, since a look at a hung volume would stop the init.
func (w *workloadTree) usesHomeOf(daemon procfs.Process) bool {
	fs := w.tree.FS()
	home := gnupg.HomeOf(fs, daemon.PID)
	return w.gnupgHome.IsPathOf(home) || slices.ContainsFunc(w.processes(), func(p procfs.Process) bool {
		if slices.Contains(gnupg.Daemons, p.Name) { // A daemon is no user of its own home.
			return false
		}
		env, _ := fs.Environment(p.PID)
		return gnupg.HomeIn(env).IsPathOf(home)
	})
}
