package signals

import (
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Mask is the kernel's set of signals: bit n-1 stands for signal n.
type Mask uint64

const maskSize = unsafe.Sizeof(Mask(0))

// SetMask changes the calling thread's blocked signals as sigprocmask(2) does, and returns the
// previous ones. It is nosplit so that it can be used around a raw clone.
//
//go:nosplit
//go:norace
func SetMask(how int, mask Mask) (previous Mask) {
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, uintptr(how),
		uintptr(unsafe.Pointer(&mask)), uintptr(unsafe.Pointer(&previous)), maskSize, 0, 0)
	return previous
}

// WithMask runs do on one thread, whose blocked signals are changed for that long.
func WithMask(how int, mask Mask, do func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer SetMask(unix.SIG_SETMASK, SetMask(how, mask))
	do()
}

// Quietly runs do, which writes or uses the terminal, without raising a signal that would then be
// forwarded as if it came from outside. The kernel sends SIGPIPE and SIGXFSZ to the thread that
// wrote, where they stay pending for us to discard, and spares a thread that blocks SIGTTOU.
func Quietly(do func()) {
	raised := Mask(1<<(unix.SIGPIPE-1) | 1<<(unix.SIGXFSZ-1))
	WithMask(unix.SIG_BLOCK, raised|1<<(unix.SIGTTOU-1), func() {
		do()
		var noWait unix.Timespec
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGTIMEDWAIT,
			uintptr(unsafe.Pointer(&raised)), 0, uintptr(unsafe.Pointer(&noWait)), maskSize, 0, 0)
	})
}
