package threads

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"initbox/internal/sys"
)

// MostTasks is the size of the largest trial. Each task of a trial takes a PID from other processes meanwhile.
const MostTasks = 4096

// trying is held while a trial has children.
var trying sync.Mutex

// TryTasks learns whether tasks can be created by creating them, which works under a limit that
// cannot be read. It makes up to want children that exit at once, holds them as zombies, reaps
// them all, and returns how many it got. Reaching a limit is no error; being forbidden to try is.
func TryTasks(want int) (got int, err error) {
	if want > MostTasks {
		return 0, unix.ERANGE
	}
	trying.Lock()
	defer trying.Unlock()
	children := make([]int, 0, want)
	for len(children) < want && err == nil {
		// A child keeps its kernel stack until it has run, so only a few may be waiting to run.
		const mostWaiting = 8
		if len(children) >= mostWaiting {
			awaitExit(children[len(children)-mostWaiting])
		}
		var pid int
		pid, err = startTrialChild()
		if err == nil {
			children = append(children, pid)
		}
	}
	for _, pid := range children {
		reap(pid)
	}
	if err == unix.EAGAIN {
		err = nil
	}
	return len(children), err
}

// awaitExit leaves the child a zombie. Where waitid is refused it does not wait, which only costs memory.
func awaitExit(pid int) {
	var unused unix.Siginfo
	for unix.Waitid(unix.P_PID, pid, &unused, unix.WEXITED|unix.WALL|unix.WNOWAIT, nil) == unix.EINTR {
		continue
	}
}

func reap(pid int) {
	for err := error(unix.EINTR); err == unix.EINTR; {
		_, err = unix.Wait4(pid, nil, unix.WALL, nil)
	}
}

// AwaitTrial returns when a trial that another goroutine is making has reaped its children.
func AwaitTrial() {
	trying.Lock()
	defer trying.Unlock()
}

// Exit is os.Exit, but waits for a trial on another goroutine, whose children would be left as zombies.
func Exit(status int) {
	trying.Lock()
	os.Exit(status)
}

// startTrialChild makes a child that shares all it can with us, and so costs little memory. The child
// sends no signal when it dies, which also hides it from sys.Reap.
func startTrialChild() (pid int, err error) {
	result := cloneWithSignalsBlocked(unix.CLONE_VM | unix.CLONE_FILES | unix.CLONE_FS)
	return result, sys.AsError(sys.Errno(result))
}

// cloneWithSignalsBlocked keeps a handler from running in the child, where it would write to our memory.
//
//go:nosplit
func cloneWithSignalsBlocked(flags uintptr) int {
	mask := sys.SetMask(unix.SIG_SETMASK, sys.All)
	result := cloneAndExit(flags)
	sys.SetMask(unix.SIG_SETMASK, mask)
	return result
}

// cloneAndExit returns the PID of a child that exits at once, or a negative errno. The child runs on
// our own stack, so this is assembly that never touches the stack there.
func cloneAndExit(flags uintptr) (result int)
