package sys

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const lastSignal = 64

// Action is the kernel's struct sigaction. The handler comes first on every architecture that
// we build for; the rest is only ever copied.
type Action [4]uintptr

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

// sigaction fails only for a signal that cannot be caught, which changes nothing.
//
//go:nosplit
//go:norace
func sigaction(sig syscall.Signal, action, previous *Action) {
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig),
		uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(previous)), maskSize, 0, 0)
}

// Ignoring runs do while the kernel discards sig, and then catches that again.
func Ignoring(sig syscall.Signal, do func()) {
	sigaction(sig, &Ignore, nil)
	defer sigaction(sig, &catch, nil)
	do()
}

// Mask is the kernel's set of signals: bit n-1 stands for signal n.
type Mask uint64

const maskSize = unsafe.Sizeof(Mask(0))

// All is every signal.
const All = ^Mask(0)

// MaskOf returns the set of sigs.
func MaskOf(sigs ...syscall.Signal) (mask Mask) {
	for _, sig := range sigs {
		mask |= 1 << (sig - 1)
	}
	return mask
}

//go:nosplit
func (m Mask) has(sig syscall.Signal) bool { return m>>(uint(sig-1)%lastSignal)&1 != 0 }

// SetMask changes the calling thread's blocked signals as sigprocmask(2) does, and returns the
// previous ones. Only a nosplit caller is sure to stay on that thread.
//
//go:nosplit
//go:norace
func SetMask(how int, mask Mask) (previous Mask) {
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, uintptr(how),
		uintptr(unsafe.Pointer(&mask)), uintptr(unsafe.Pointer(&previous)), maskSize, 0, 0)
	return previous
}
