package sys

import (
	"fmt"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// CheckCalls tries the system calls that an init cannot do without, and whose failure nothing else would
// report. A seccomp filter may refuse any of them.
func CheckCalls() error {
	var noSignals Mask
	var noWait, now unix.Timespec
	self := uintptr(unix.Getpid())
	for _, call := range []struct {
		name   string
		result int
		normal syscall.Errno
	}{
		{"wait4", Call(unix.SYS_WAIT4, self, 0, unix.WNOHANG, 0), unix.ECHILD},
		{"kill", Call(unix.SYS_KILL, self, 0, 0, 0), 0},
		{"rt_sigtimedwait", Call(unix.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(&noSignals)), 0, uintptr(unsafe.Pointer(&noWait)), MaskSize), unix.EAGAIN},
		{"getppid", Call(unix.SYS_GETPPID, 0, 0, 0, 0), 0},
		{"clock_gettime", Call(unix.SYS_CLOCK_GETTIME, unix.CLOCK_BOOTTIME, uintptr(unsafe.Pointer(&now)), 0, 0), 0},
	} {
		if errno := Errno(call.result); errno != call.normal && errno != unix.EINTR {
			return fmt.Errorf("the system call %s is refused: %w; allow it in the container's seccomp profile", call.name, errno)
		}
	}
	return nil
}
