// Package trial learns whether tasks can be created by creating them, which works under a limit
// that cannot be read.
package trial

import (
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/internal/signals"
)

// Most is the size of the largest trial. Each task in it is a fork, and a PID that others lack meanwhile.
const Most = 4096

// Tasks creates up to want children that exit at once, holds them as zombies, reaps them all, and
// returns how many it got. Reaching a limit is no error; being forbidden to try is.
func Tasks(want int) (got int, err error) {
	if want > Most {
		return 0, unix.ERANGE
	}
	var held [Most]int32 // On the stack, since the watchdog must not allocate.
	var errno syscall.Errno
	for got < want && errno == 0 {
		if held[got], errno = spawn(); errno == 0 {
			got++
		}
	}
	for _, pid := range held[:got] {
		reap(int(pid))
	}
	if errno != 0 && errno != unix.EAGAIN {
		return got, errno
	}
	return got, nil
}

// spawn forks a child that runs nothing but exit. The child is a copy of one thread of a Go
// program, so it must reach neither a signal handler nor the scheduler: signals are blocked, and
// nosplit rules out preemption. It sends no signal when it dies, which also hides it from a plain
// wait4(-1) elsewhere in this process.
//
//go:nosplit
//go:norace
func spawn() (int32, syscall.Errno) {
	first, second := uintptr(unix.CLONE_FILES|unix.CLONE_FS), uintptr(0) // Flags, then stack.
	if runtime.GOARCH == "s390x" {
		first, second = second, first
	}
	mask := signals.SetMask(unix.SIG_SETMASK, ^signals.Mask(0))
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, first, second, 0, 0, 0, 0)
	if pid == 0 && errno == 0 {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	}
	signals.SetMask(unix.SIG_SETMASK, mask)
	return int32(pid), errno
}

func reap(pid int) {
	for {
		if _, err := unix.Wait4(pid, nil, unix.WALL, nil); err != unix.EINTR {
			return
		}
	}
}
