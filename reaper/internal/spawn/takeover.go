package spawn

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"initbox/internal/sys"
	"initbox/internal/threads"
)

// Asked is how much of the tree has had SIGTERM from the front, which a takeover must not repeat.
type Asked uint32

// Each value includes the ones before it.
const (
	AskedNobody Asked = iota
	AskedScript
	AskedAll
)

// Takeover is what a keeper knows of its tree when the front has died.
type Takeover struct {
	// Script is the script's PID, and Group its own process group. Each is 0 if it has gone.
	Script, Group int
	Asked         Asked
}

// A Takeover passes through the exec as one number: the script's PID, and below it these bits.
const (
	askedBits  = 0b0011
	scriptRuns = 0b0100
	groupLives = 0b1000
	pidShift   = 4
)

// ParseTakeover reads the number that follows KeeperPlan.TakeoverPrefix.
func ParseTakeover(number int) Takeover {
	t := Takeover{Asked: Asked(number & askedBits)}
	if number&scriptRuns != 0 {
		t.Script = number >> pidShift
	}
	if number&groupLives != 0 {
		t.Group = number >> pidShift
	}
	return t
}

// takeOver ends the tree of a front that has died. The keeper execs the binary, since only a full Go
// program can tell what to spare. An exec keeps the keeper's PID and children, so that program ends
// its own descendants, and has no way to name any other process.
//
//go:nosplit
//go:norace
func (k *keeper) takeOver() {
	tree := &k.lastResort.Takeover
	tree.Group, tree.Asked = k.group, Asked(k.shared.asked)
	number := k.shared.script<<pidShift | k.shared.asked
	if k.shared.outcome == 0 {
		tree.Script = int(k.shared.script)
		number |= scriptRuns
	}
	if k.group != 0 {
		number |= groupLives
	}
	k.takeover.number.set(number)
	if awaitRoomForThreads() {
		// Ignoring a signal discards it, and one that is pending would end the new program at once.
		resetActions(sys.All&^(1<<(unix.SIGCHLD-1)), 0)
		_ = k.takeover.exec()
	}
	k.lastResort.endTree()
}

// awaitRoomForThreads reports whether the Go runtime can start, which aborts if no PID is free. The PIDs
// that the front had are enough, but the last of them is free only when the caller has reaped the front.
//
//go:nosplit
//go:norace
func awaitRoomForThreads() bool {
	const attempts = 5
	pause := unix.Timespec{Nsec: 20e6}
	for range attempts {
		if hasRoomForThreads() {
			return true
		}
		sys.Call(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&pause)), 0, 0, 0)
	}
	return false
}

//go:nosplit
//go:norace
func hasRoomForThreads() bool {
	var children [threads.ForTakeover]int
	hasRoom := true
	for i := range len(children) {
		children[i] = clone()
		if children[i] == 0 {
			exit(0)
		}
		hasRoom = hasRoom && children[i] > 0
	}
	for i := range len(children) {
		if children[i] > 0 {
			sys.Call(unix.SYS_WAIT4, uintptr(children[i]), 0, 0, 0)
		}
	}
	return hasRoom
}
