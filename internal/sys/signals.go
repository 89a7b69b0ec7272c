package sys

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// LastSignal is the highest signal that Linux has.
const LastSignal = 64

// Action is the kernel's struct sigaction. The handler comes first on every architecture that
// we build for; the rest is only ever copied.
type Action [4]uintptr

// Default and Ignore are SIG_DFL and SIG_IGN.
var (
	Default = Action{0}
	Ignore  = Action{1}
)

// Sigaction is sigaction(2), where either action may be nil. It fails only for a signal that cannot
// be caught, which changes nothing.
//
//go:nosplit
//go:norace
func Sigaction(sig syscall.Signal, action, previous *Action) {
	Call(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(previous)), MaskSize)
}

// Discard throws away the pending instances of sigs, on every thread. Ignoring a signal does that.
func Discard(sigs ...syscall.Signal) {
	for _, sig := range sigs {
		var previous Action
		Sigaction(sig, &Ignore, &previous)
		Sigaction(sig, &previous, nil)
	}
}

// Mask is the kernel's set of signals: bit n-1 stands for signal n.
type Mask uint64

// MaskSize is the size that system calls take along with a Mask.
const MaskSize = unsafe.Sizeof(Mask(0))

// All is every signal.
const All = ^Mask(0)

// MaskOf returns the set of sigs.
func MaskOf(sigs ...syscall.Signal) (mask Mask) {
	for _, sig := range sigs {
		mask |= 1 << (sig - 1)
	}
	return mask
}

// Has reports whether sig is in the set.
//
//go:nosplit
//go:norace
func (m Mask) Has(sig syscall.Signal) bool { return m>>(uint(sig-1)%LastSignal)&1 != 0 }

// SetMask changes the calling thread's blocked signals as sigprocmask(2) does, and returns the
// previous ones. Only a nosplit caller is sure to stay on that thread.
//
//go:nosplit
//go:norace
func SetMask(how int, mask Mask) (previous Mask) {
	Call(unix.SYS_RT_SIGPROCMASK, uintptr(how), uintptr(unsafe.Pointer(&mask)), uintptr(unsafe.Pointer(&previous)), MaskSize)
	return previous
}

// Pending returns the signals that wait because the calling thread blocks them.
//
//go:nosplit
func Pending() (pending Mask) {
	Call(unix.SYS_RT_SIGPENDING, uintptr(unsafe.Pointer(&pending)), MaskSize, 0, 0)
	return pending
}

// SignalInfo is the kernel's siginfo, for a signal that a process has sent.
type SignalInfo struct {
	Number, _, Code, _ int32
	PID                int32
	UID                uint32
	Value              uint64
	_                  [96]byte
}

// TakePending takes the lowest pending signal that is in wanted, and reports whether there was one.
//
//go:nosplit
func TakePending(wanted Mask, info *SignalInfo) bool {
	var noWait unix.Timespec
	return Call(unix.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(&wanted)), uintptr(unsafe.Pointer(info)), uintptr(unsafe.Pointer(&noWait)), MaskSize) >= 0
}

// QueueSignal is sigqueue(3).
func QueueSignal(pid int, info *SignalInfo) error {
	_, _, errno := unix.RawSyscall(unix.SYS_RT_SIGQUEUEINFO, uintptr(pid), uintptr(info.Number), uintptr(unsafe.Pointer(info)))
	return AsError(errno)
}

// SignalFD returns a descriptor that is readable while one of wanted is pending.
func SignalFD(wanted Mask) (int, error) {
	const newDescriptor = ^uintptr(0)
	n, _, errno := unix.RawSyscall6(unix.SYS_SIGNALFD4, newDescriptor, uintptr(unsafe.Pointer(&wanted)), MaskSize, unix.SFD_CLOEXEC|unix.SFD_NONBLOCK, 0, 0)
	return result(n, errno)
}
