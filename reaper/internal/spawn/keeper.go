package spawn

import (
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"initbox/internal/sys"

	"golang.org/x/sys/unix"
)

// KeeperName is what ps shows for a keeper.
const KeeperName = "initbox-keeper"

// KeeperPlan says what a keeper does.
//
// A keeper is a fork of one task that starts a script, adopts and reaps all below it, and sends us
// SIGCHLD when its board has news. It exits when it has no child. If we die first it starts the
// successor, to end the tree in our place, and if that fails it ends the tree itself (lastresort.go).
type KeeperPlan struct {
	Script Program
	// Placement is the script's. Either way, the keeper leaves our process group.
	Placement Placement
	// Close are descriptors that only the script is to hold.
	Close []int
	// Successor gets a last variable, HandoverPrefix and a number for ParseHandover. Its standard
	// error is at SuccessorStderr, out of the way of a runtime that aborts for want of a PID. It exits
	// with 0 if what is left is to be spared.
	Successor      Program
	HandoverPrefix string
	Grace          time.Duration
}

// SuccessorStderr is a descriptor.
const SuccessorStderr = 3

// Asked is how much of the tree has had SIGTERM from us, which a successor must not repeat.
type Asked uint32

// Each includes those before it.
const (
	AskedNobody Asked = iota
	AskedScript
	AskedAll
	askedValues
)

// ParseHandover returns the script's PID, or 0 if that has ended, and what the successor is told of SIGTERM.
func ParseHandover(number int) (script int, asked Asked) {
	return number / int(askedValues), Asked(number) % askedValues
}

// keeperBoard is written by the keeper, but for asked.
type keeperBoard struct {
	script uint32
	// outcome is the script's wait status, with hasEnded set.
	outcome uint32
	// reaps grows with each child that is reaped, and is odd meanwhile.
	reaps uint32
	asked uint32
}

const hasEnded = 1 << 31

// Keeper is our view of one.
type Keeper struct {
	PID   int
	board *board
}

// Script returns the script's PID, or 0 before its fork, and its status if it has ended.
func (k Keeper) Script() (pid int, status syscall.WaitStatus, ended bool) {
	outcome := atomic.LoadUint32(&k.board.outcome)
	return int(atomic.LoadUint32(&k.board.script)), syscall.WaitStatus(outcome &^ hasEnded), outcome&hasEnded != 0
}

// Undisturbed runs look, and reports whether the keeper reaped nothing meanwhile.
func (k Keeper) Undisturbed(look func()) bool {
	before := atomic.LoadUint32(&k.board.reaps)
	look()
	return before%2 == 0 && atomic.LoadUint32(&k.board.reaps) == before
}

// Note records who has been asked to end.
func (k Keeper) Note(asked Asked) { atomic.StoreUint32(&k.board.asked, uint32(asked)) }

// keeper is the fork's own state.
type keeper struct {
	*launch
	front     int
	close     []int
	successor *image
	// grace is in ticks.
	grace  int
	name   *byte
	buffer [4096]byte
}

// StartKeeper forks one. If the script cannot be started, StartFailure says why.
func StartKeeper(plan KeeperPlan) (Keeper, error) {
	k := &keeper{
		front: unix.Getpid(), close: plan.Close, grace: int(plan.Grace / sys.Tick),
		name: unsafe.StringData(KeeperName + "\x00"),
	}
	var err error
	if k.launch, err = newLaunch(plan.Script, plan.Placement); err != nil {
		return Keeper{}, err
	}
	if k.successor, err = newImage(plan.Successor); err != nil {
		return Keeper{}, err
	}
	k.successor.addNumber(plan.HandoverPrefix)
	pid, errno := k.run()
	return Keeper{pid, k.board}, asError(errno)
}

// run returns only in the front.
//
//go:nosplit
//go:norace
func (k *keeper) run() (pid int, errno syscall.Errno) {
	if pid, errno = fork(); pid != 0 {
		return pid, errno
	}
	k.becomeKeeper()
	k.noteScript(k.fork())
	for k.frontLives() {
		if pid, _ := k.reapOrSleep(nil); pid != 0 && k.board.outcome != 0 && sys.HasChildren() {
			k.tell()
		}
	}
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
		k.board.failure = uint32(errno)
		exit(0)
	}
	if !k.NewGroup {
		// The script stays in the caller's group. A parent in another group of the same session
		// would change whether that counts as orphaned, for which the kernel may send it SIGHUP.
		sys.Call(unix.SYS_SETSID, 0, 0, 0, 0)
	}
	k.board.script = uint32(script)
	k.tell()
	for _, fd := range k.close {
		sys.Call(unix.SYS_CLOSE, uintptr(fd), 0, 0, 0)
	}
}

//go:nosplit
//go:norace
func (k *keeper) frontLives() bool { return sys.Call(unix.SYS_GETPPID, 0, 0, 0, 0) == k.front }

//go:nosplit
//go:norace
func (k *keeper) tell() {
	if k.frontLives() {
		sys.Call(unix.SYS_KILL, uintptr(k.front), uintptr(unix.SIGCHLD), 0, 0)
	}
}

// reapOrSleep reaps one child. If none has died it waits for SIGCHLD, or for timeout unless that is
// nil, and returns 0. With no child at all, the keeper exits.
//
//go:nosplit
//go:norace
func (k *keeper) reapOrSleep(timeout *unix.Timespec) (pid int, ended syscall.WaitStatus) {
	const stopped = 0x7f // A child that asked to be traced.
	k.board.reaps++
	pid, ended, errno := sys.WaitAny()
	if errno == unix.ECHILD {
		exit(0)
	}
	if pid > 0 && ended&stopped != stopped {
		if uint32(pid) == k.board.script && k.board.outcome == 0 {
			k.board.outcome = uint32(ended) | hasEnded
		}
		k.board.reaps++
		return pid, ended
	}
	if k.board.reaps--; pid <= 0 {
		deaths := sys.Mask(1 << (unix.SIGCHLD - 1))
		sys.Call(unix.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(&deaths)), 0, uintptr(unsafe.Pointer(timeout)), sys.MaskSize)
	}
	return 0, 0
}
