package ending

import (
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/proc"
	"initbox/internal/procfs"
	"initbox/reaper/internal/loop"
)

// Tree is a command and all else below this process. It is found downward from this process, or from a
// child that we have not reaped, so it never has a stranger in it.
type Tree struct {
	// LosesOrphans says that the kernel has no subreapers. The command's process group then counts as part
	// of the tree, wherever its members have gone.
	LosesOrphans bool

	loop    *loop.Loop
	command *loop.Child
	callers Callers
	// keeper, unless it is nil, is our child and the command's parent.
	keeper      *loop.Child
	undisturbed func(look func()) bool
	// groupIsGone says that the command's group has been empty, so its number may now be another group's.
	groupIsGone bool

	// denied are the processes that we may not signal.
	denied       map[proc.Identity]bool
	warnedOfProc bool

	// These outlast an ending, so that the leftovers' ending goes on from where the Limiter has stopped.
	progress map[proc.Identity]*progress
	steps    int
	pipes    heldPipes
}

// NewTree returns the tree of a command, which need not have started yet.
func NewTree(l *loop.Loop, command *loop.Child, callers Callers) *Tree {
	return &Tree{
		loop: l, command: command, callers: callers,
		denied: map[proc.Identity]bool{}, progress: map[proc.Identity]*progress{}, pipes: heldPipes{loop: l},
	}
}

// KeptBy says that the tree is below keeper for as long as that child of ours lives. undisturbed runs a
// look, and reports whether the keeper has reaped nothing meanwhile.
func (t *Tree) KeptBy(keeper *loop.Child, undisturbed func(look func()) bool) {
	t.keeper, t.undisturbed = keeper, undisturbed
}

func (t *Tree) isKept() bool { return t.keeper != nil && !t.keeper.Ended }

func (t *Tree) root() int {
	if t.isKept() {
		return t.keeper.PID
	}
	return os.Getpid()
}

// Look is what one pass over a tree has found. In each list, parents come before their children.
type Look struct {
	Left, Spared []procfs.Process
	// Complete is false if the lists may lack a whole branch of the tree.
	Complete bool
}

// IsEmpty reports whether the look proves that nothing is left to end.
func (l Look) IsEmpty() bool { return l.Complete && len(l.Left) == 0 }

// A Rule reports whether to spare a living process. A nil Rule spares only what we may not signal.
type Rule func(p procfs.Process, parentIsSpared bool) bool

// Look lists the tree, and divides it by a rule.
func (t *Tree) Look(spares Rule) Look {
	hasChildren := t.loop.Reap()
	keeperFoundNothing := t.keeper != nil && t.keeper.Ended && t.keeper.KilledBy == 0
	if (!hasChildren || keeperFoundNothing) && !t.LosesOrphans {
		return Look{Complete: true}
	}
	search := proc.Search{Root: t.root(), Skip: t.isCallers}
	if group := t.group(); t.LosesOrphans {
		search.Strays = group
	}
	var all []procfs.Process
	var err error
	list := func() { all, err = proc.Descendants(t.loop.FS, search) }
	look := Look{Complete: true}
	if t.isKept() {
		look.Complete = t.undisturbed(list)
		t.loop.Reap()
		look.Complete = look.Complete && t.isKept()
	} else {
		list()
	}
	if err != nil {
		return Look{Left: t.withoutProc(hasChildren, err), Complete: true}
	}
	isSpared := map[int]bool{}
	for _, p := range all {
		isSpared[p.PID] = t.isSpared(p, isSpared[p.Parent], spares)
		if isSpared[p.PID] {
			look.Spared = append(look.Spared, p)
		} else {
			look.Left = append(look.Left, p)
		}
	}
	return look
}

func (t *Tree) isSpared(p procfs.Process, parentIsSpared bool, spares Rule) bool {
	switch {
	case p.Zombie():
		return parentIsSpared
	case t.isDenied(p), parentIsSpared && unix.Kill(p.PID, 0) == unix.EPERM:
		return true
	case spares == nil:
		return parentIsSpared
	}
	return spares(p, parentIsSpared)
}

// isDenied reports whether p is a child that we may not signal, such as a root hook's daemon after
// --user. Waiting for such a process would only delay our exit.
func (t *Tree) isDenied(p procfs.Process) bool {
	id := proc.Identify(p)
	if !t.denied[id] && p.Parent == t.root() && unix.Kill(p.PID, 0) == unix.EPERM {
		if os.Getpid() != 1 {
			log.Warnf("leaving behind %v, which belongs to another user", p)
		}
		t.denied[id] = true
	}
	return t.denied[id]
}

// Callers are the processes that were below this one before it became initbox, such as a shell's >(tee log).
type Callers []procfs.Process

// FindCallers must come before the first command. PID 1 has none to spare, since the whole container ends with it.
func FindCallers(l *loop.Loop) Callers {
	if os.Getpid() == 1 || !l.Reap() {
		return nil
	}
	found, _ := proc.Descendants(l.FS, proc.Search{Root: os.Getpid()}) // Without /proc, only a command's group is ended.
	// An entrypoint may have exec'd this initbox, and its hooks' daemons are ours.
	return slices.DeleteFunc(found, func(p procfs.Process) bool { return uint64(l.FS.LockLimit(p.PID)) == proc.HookMark(os.Getpid()) })
}

// isCallers also counts an orphan that one of the callers has left in our own process group.
func (t *Tree) isCallers(p procfs.Process) bool {
	return slices.ContainsFunc(t.callers, func(caller procfs.Process) bool {
		isItsOrphan := t.command.LeadsGroup && p.Parent == os.Getpid() && p.Group == caller.Group
		return proc.Identify(p) == proc.Identify(caller) || isItsOrphan
	})
}

// group returns the command's own process group, or 0 if it has none, or none that we may signal.
func (t *Tree) group() int {
	t.groupIsGone = t.groupIsGone || !t.command.LeadsGroup || unix.Kill(-t.command.PID, 0) != nil
	if t.groupIsGone {
		return 0
	}
	return t.command.PID
}

// withoutProc is the plain rule for a tree that cannot be seen. It returns one stand-in for all that
// kill(2) can reach without naming a stranger: the command's group, or for PID 1 the whole container.
func (t *Tree) withoutProc(hasChildren bool, cause error) []procfs.Process {
	const everyoneElse = -1
	var target int
	switch {
	case !hasChildren && !t.LosesOrphans:
		return nil
	case os.Getpid() == 1 && hasChildren:
		target = everyoneElse
	case t.group() != 0:
		target = -t.group()
	case !t.command.Ended:
		target = t.command.PID
	}
	if !t.warnedOfProc && (target != everyoneElse || cause != proc.ErrNoProc) {
		t.warnedOfProc = true
		log.Warnf("cannot look at the leftovers, so they are signalled as a group, and any may hold the output: %v", adviseOn(cause))
	}
	if target == 0 {
		return nil
	}
	return []procfs.Process{{PID: target, Name: "(all that is left)"}}
}

// adviseOn adds the way out to a failure to read /proc.
func adviseOn(failure error) error {
	if failure == unix.EMFILE {
		return fmt.Errorf("%w; raise the limit (ulimit -n)", failure)
	}
	return failure
}
