package loop

import (
	"errors"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/signals"
	"initbox/internal/sys"
	"initbox/internal/threads"
)

// parentDeath is the signal that we are to get when our parent dies, as under "unshare --kill-child".
// The kernel keeps that setting for each thread, and clears it at a change of user. So the setting is
// read while packages are initialized, which happens on the main thread.
var parentDeath = struct {
	parent int
	signal syscall.Signal
	// setAs is our user and group at the time when a thread last got the setting.
	setAs credentials
}{os.Getppid(), ownParentDeathSignal(), ownCredentials()}

type credentials struct{ uid, gid int }

func ownCredentials() credentials { return credentials{os.Geteuid(), os.Getegid()} }

func ownParentDeathSignal() syscall.Signal {
	var sig int32
	_, _, _ = unix.RawSyscall(unix.SYS_PRCTL, unix.PR_GET_PDEATHSIG, uintptr(unsafe.Pointer(&sig)), 0)
	return syscall.Signal(sig)
}

// keepParentDeathSignal comes before each start, and leaves the setting on exactly one thread. A
// replacement other than 0 takes the place of the signal that we inherited. This may block.
func keepParentDeathSignal(replacement syscall.Signal) {
	isSet := parentDeath.signal != 0 && parentDeath.setAs == ownCredentials()
	if replacement != 0 && replacement != parentDeath.signal {
		if isSet {
			forgetParentDeathSignal()
		}
		parentDeath.signal = replacement
		isSet = false
	}
	if parentDeath.signal == 0 || isSet {
		return
	}
	if err := sys.Prctl(unix.PR_SET_PDEATHSIG, int(parentDeath.signal)); err != nil {
		log.Warnf("cannot ask for %s on the parent's death: %v", signals.Name(parentDeath.signal), err)
		return
	}
	parentDeath.setAs = ownCredentials()
	if parent := os.Getppid(); parent != parentDeath.parent { // The parent died while no thread had the setting.
		parentDeath.parent = parent
		_ = unix.Kill(os.Getpid(), parentDeath.signal) // A process may always signal itself.
	}
}

func forgetParentDeathSignal() {
	err := threads.OnEveryThread(func() error {
		_, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, 0, 0)
		if errno == unix.ENOTSUP {
			return errors.New("a build with cgo cannot take it back; build with CGO_ENABLED=0")
		}
		return sys.AsError(errno)
	})
	if err != nil {
		log.Warnf("the parent's death may still send %s too: %v", signals.Name(parentDeath.signal), err)
	}
}
