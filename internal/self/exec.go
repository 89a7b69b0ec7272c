package self

import (
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// parentDeathSignal is what our caller asked for, as "unshare --kill-child" does. The kernel keeps
// it for the main thread alone, which is the one that initializes packages.
var parentDeathSignal = func() (sig int32) {
	_, _, _ = unix.RawSyscall(unix.SYS_PRCTL, unix.PR_GET_PDEATHSIG, uintptr(unsafe.Pointer(&sig)), 0)
	return sig
}()

// Exec is syscall.Exec, and keeps the parent-death signal whichever thread it runs on.
func Exec(path string, args, env []string) error {
	if parentDeathSignal != 0 {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(parentDeathSignal), 0, 0, 0); err != nil {
			return err
		}
	}
	return syscall.Exec(path, args, env)
}
