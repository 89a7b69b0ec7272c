package spawn

import (
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"initbox/internal/proc"
	"initbox/internal/sys"
)

// KeeperPlan says what a keeper does.
//
// A keeper is a fork with a single thread. It starts a script, adopts and reaps all below it, and sends
// us SIGCHLD when the shared state has changed. It exits when it has no child. If we die first, it takes
// over the ending of the tree (takeover.go).
type KeeperPlan struct {
	Script Program
	// Placement is the script's. The keeper leaves our process group whatever it says.
	Placement Placement
	// Close are descriptors that only the script is to hold.
	Close []int
	// Takeover gets one more variable: TakeoverPrefix, followed by a number for ParseTakeover.
	Takeover       Program
	TakeoverPrefix string
	// Grace is the time from SIGTERM to SIGKILL, if Takeover cannot be run.
	Grace time.Duration
}

// keeperState is the keeper's part of the shared state. The front writes asked, and the keeper the rest.
type keeperState struct {
	script uint32
	// outcome is the script's wait status, with hasEnded set.
	outcome uint32
	// reaps grows by 2 with each child that is reaped, and is odd during a wait for one.
	reaps uint32
	asked uint32
}

const hasEnded = 1 << 31

// Keeper is the front's view of its keeper.
type Keeper struct {
	PID    int
	shared *sharedState
}

// Script returns the script's PID, or 0 before its fork, and its status if it has ended.
func (k Keeper) Script() (pid int, status syscall.WaitStatus, ended bool) {
	outcome := atomic.LoadUint32(&k.shared.outcome)
	return int(atomic.LoadUint32(&k.shared.script)), syscall.WaitStatus(outcome &^ hasEnded), outcome&hasEnded != 0
}

// Undisturbed runs look, and reports whether the keeper reaped nothing meanwhile.
func (k Keeper) Undisturbed(look func()) bool {
	before := atomic.LoadUint32(&k.shared.reaps)
	look()
	return before%2 == 0 && atomic.LoadUint32(&k.shared.reaps) == before
}

// Note records who has been asked to end.
func (k Keeper) Note(asked Asked) { atomic.StoreUint32(&k.shared.asked, uint32(asked)) }

// keeper is the fork's own state.
type keeper struct {
	*launch
	front    int
	close    []int
	name     *byte
	takeover *image
	// group is the script's own process group. It is 0 once that is empty, since its number may then be reused.
	group      int
	lastResort lastResort
}

// StartKeeper forks a keeper. If the script cannot be started, StartFailure says why.
func StartKeeper(plan KeeperPlan) (Keeper, error) {
	k := &keeper{
		front: unix.Getpid(), close: plan.Close, name: unsafe.StringData(proc.KeeperName + "\x00"),
		lastResort: lastResort{grace: plan.Grace},
	}
	var err error
	k.launch, err = newLaunch(plan.Script, plan.Placement)
	if err != nil {
		return Keeper{}, err
	}
	k.takeover, err = newImage(plan.Takeover)
	if err != nil {
		return Keeper{}, err
	}
	k.takeover.addNumber(plan.TakeoverPrefix)
	pid, errno := k.run()
	return Keeper{pid, k.shared}, sys.AsError(errno)
}

// run forks the keeper, and is all of the keeper's life. It returns only in the front.
//
//go:nosplit
//go:norace
func (k *keeper) run() (pid int, errno syscall.Errno) {
	pid, errno = fork()
	if pid != 0 {
		return pid, errno
	}
	k.becomeKeeper()
	k.noteScript(k.fork())
	k.keep()
	k.takeOver()
	exit(0)
	return 0, 0
}

//go:nosplit
//go:norace
func (k *keeper) becomeKeeper() {
	sys.Call(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGCHLD), 0, 0)
	sys.Call(unix.SYS_PRCTL, unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0)
	sys.Call(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(k.name)), 0, 0)
	if k.NewGroup {
		sys.Call(unix.SYS_SETPGID, 0, 0, 0, 0)
	}
	if !k.frontLives() {
		exit(0)
	}
}

//go:nosplit
//go:norace
func (k *keeper) noteScript(script int, errno syscall.Errno) {
	if errno != 0 {
		k.shared.failure = uint32(errno)
		exit(0)
	}
	if k.NewGroup {
		k.group = script
	} else {
		// The script stays in the caller's group. A parent in another group of the same session
		// would change whether the caller's group counts as orphaned, for which the kernel may send it SIGHUP.
		sys.Call(unix.SYS_SETSID, 0, 0, 0, 0)
	}
	k.shared.script = uint32(script)
	k.notifyFront()
	for _, fd := range k.close {
		sys.Call(unix.SYS_CLOSE, uintptr(fd), 0, 0, 0)
	}
}

//go:nosplit
//go:norace
func (k *keeper) frontLives() bool { return sys.Call(unix.SYS_GETPPID, 0, 0, 0, 0) == k.front }

//go:nosplit
//go:norace
func (k *keeper) notifyFront() {
	if k.frontLives() {
		sys.Call(unix.SYS_KILL, uintptr(k.front), uintptr(unix.SIGCHLD), 0, 0)
	}
}

// keep reaps until the front has died. Once the script has ended, the front hears of each death. It
// hears of the last one by the keeper's own exit, and so is woken only once where nothing is left.
//
//go:nosplit
//go:norace
func (k *keeper) keep() {
	for hasNews := false; k.frontLives(); {
		reaped := k.reapOrExit()
		if hasNews {
			k.notifyFront()
		}
		hasNews = reaped && k.shared.outcome != 0
		if hasNews && k.group != 0 && isEmpty(k.group) {
			k.group = 0
		}
		if !reaped {
			awaitDeath(nil)
		}
	}
}

// reapOrExit reaps one child, if one has died. With no child at all, the keeper exits.
//
//go:nosplit
//go:norace
func (k *keeper) reapOrExit() (reaped bool) {
	k.shared.reaps++
	pid, how, hasChildren := sys.Reap()
	if !hasChildren {
		exit(0)
	}
	if pid == 0 {
		k.shared.reaps--
		return false
	}
	if uint32(pid) == k.shared.script && k.shared.outcome == 0 {
		k.shared.outcome = uint32(how) | hasEnded
	}
	k.shared.reaps++
	return true
}

// awaitDeath waits for SIGCHLD, for at most timeout unless timeout is nil.
//
//go:nosplit
//go:norace
func awaitDeath(timeout *unix.Timespec) {
	deaths := sys.Mask(1 << (unix.SIGCHLD - 1))
	sys.Call(unix.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(&deaths)), 0, uintptr(unsafe.Pointer(timeout)), sys.MaskSize)
}

//go:nosplit
//go:norace
func isEmpty(group int) bool {
	return sys.Errno(sys.Call(unix.SYS_KILL, uintptr(-group), 0, 0, 0)) == unix.ESRCH
}
