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
	tree *proctree.Tree
	pid  int
	// firstHome is the GnuPG home that the workload was started with.
	firstHome gnupg.Home
	// homesInUse are the GnuPG homes of the whole tree. They are read at most once for each look,
	// and are nil until then.
	homesInUse map[gnupg.Home]bool
}

func newWorkloadTree(tree *proctree.Tree, env []string) *workloadTree {
	return &workloadTree{tree: tree, firstHome: gnupg.HomeIn(env).From(tree.FS().WorkingDirectory(procfs.Self))}
}

// beginLook forgets what the last look has read.
func (w *workloadTree) beginLook(workload int) { w.pid, w.homesInUse = workload, nil }

// mayBeMain reports whether p may be the workload. Charts often put one init behind another, and then
// the program that the inner init runs is the workload too. An init starts that program in a process
// group of its own, or in the init's. So a child in any other group is surely an orphan.
func (w *workloadTree) mayBeMain(p procfs.Process) bool {
	if w.tree.IsTop(p) {
		return p.PID == w.pid
	}
	parent, err := w.tree.FS().Process(p.Parent)
	if err != nil {
		return false
	}
	isInit, _ := inits.Recognize(w.tree.FS(), parent)
	return isInit && (p.Group == p.PID || p.Group == parent.Group) && w.mayBeMain(parent)
}

// usesHomeOf reports whether the workload, or a run that is still going on below it, has the GnuPG
// home that daemon serves. This covers each home that a wrap below us regards as shared. The homes
// are compared by their paths alone, since a look at a hung volume would stop all later looks.
func (w *workloadTree) usesHomeOf(daemon procfs.Process) bool {
	home := gnupg.HomeOf(w.tree.FS(), daemon.PID).From("/")
	switch {
	case home == "":
		return false
	case home == w.firstHome:
		return true
	case w.homesInUse == nil:
		w.homesInUse = w.readHomes()
	}
	return w.homesInUse[home]
}

func (w *workloadTree) readHomes() map[gnupg.Home]bool {
	fs := w.tree.FS()
	homes := map[gnupg.Home]bool{}
	users, _ := w.tree.DescendantsInProc(func(p procfs.Process) bool {
		isOrphan := w.tree.IsTop(p) && p.PID != w.pid
		return p.Zombie() || isOrphan
	})
	for _, p := range users {
		if !slices.Contains(gnupg.Daemons, p.Name) { // A daemon is no user of its own home.
			env, _ := fs.Environment(p.PID)
			homes[gnupg.HomeIn(env).From(fs.WorkingDirectory(p.PID))] = true
		}
	}
	return homes
}
