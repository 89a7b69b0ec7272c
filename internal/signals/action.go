package signals

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Action is the kernel's struct sigaction. The handler comes first on every architecture that
// we build for; the rest is only ever saved and put back.
//
// os/signal cannot restore the default action of a signal that the runtime handles from the
// start, and signal.Ignore stops a subscription, so these go to the kernel directly.
type Action [4]uint64

// Default and Ignore are SIG_DFL and SIG_IGN.
var (
	Default = Action{0}
	Ignore  = Action{1}
)

// Swap makes action what sig does, and returns what it did until now.
func Swap(sig syscall.Signal, action Action) (previous Action) {
	sigaction(sig, &action, &previous)
	return previous
}

// IsIgnored reports whether the kernel discards sig at this moment.
func IsIgnored(sig syscall.Signal) bool {
	var current Action
	sigaction(sig, nil, &current)
	return current[0] == Ignore[0]
}

// Override makes action what each of sigs does until restore is called.
func Override(action Action, sigs ...syscall.Signal) (restore func()) {
	previous := make([]Action, len(sigs))
	for i, sig := range sigs {
		previous[i] = Swap(sig, action)
	}
	return func() {
		for i, sig := range sigs {
			Swap(sig, previous[i])
		}
	}
}

// sigaction fails only for a signal that cannot be caught, which no caller passes.
func sigaction(sig syscall.Signal, action, previous *Action) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig),
		uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(previous)), maskSize, 0, 0)
}
