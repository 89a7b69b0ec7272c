package sys

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// parentDeathSignal must run on the main thread, as the initialization of packages does. The kernel
// keeps the setting for each thread, and clears it at a change of user.
func parentDeathSignal() (sig int32) {
	_, _, _ = unix.RawSyscall(unix.SYS_PRCTL, unix.PR_GET_PDEATHSIG, uintptr(unsafe.Pointer(&sig)), 0)
	return sig
}

// KeepParentDeathSignal asks again for the signal that our caller wanted us to get at its death.
// Unless sig is 0, it takes that one's place.
func KeepParentDeathSignal(sig syscall.Signal) error {
	if sig != 0 {
		inherited.parentDeathSignal = int32(sig)
	}
	if inherited.parentDeathSignal == 0 {
		return nil
	}
	// Each thread that has it set gets a signal, so the others must forget it. Only with cgo can they not.
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, 0, 0)
	if err := Prctl(unix.PR_SET_PDEATHSIG, int(inherited.parentDeathSignal)); err != nil {
		return err
	}
	if parent := unix.Getppid(); parent != inherited.parent { // It died while nothing was set.
		inherited.parent = parent
		return unix.Kill(unix.Getpid(), syscall.Signal(inherited.parentDeathSignal))
	}
	return nil
}
