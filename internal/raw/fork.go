package raw

import (
	"os"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// fork returns 0 in the child, which keeps all signals blocked. That is a copy of one thread of a
// Go program, so it must never reach the scheduler: it may run only nosplit code that makes raw
// calls on memory prepared before, and it ends in an exec or an exit.
//
//go:nosplit
//go:norace
func fork(flags uintptr) (pid int, errno syscall.Errno) {
	first, second := flags, uintptr(0) // Flags, then stack.
	if runtime.GOARCH == "s390x" {
		first, second = second, first
	}
	mask := SetMask(unix.SIG_SETMASK, All)
	n, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, first, second, 0, 0, 0, 0)
	if n != 0 {
		SetMask(unix.SIG_SETMASK, mask)
	}
	return int(n), errno
}

//go:nosplit
//go:norace
func exit(status uintptr) { call(unix.SYS_EXIT_GROUP, status, 0, 0) }

// MostTasks is the size of the largest trial. Each task in it is a fork, and a PID that others
// lack meanwhile.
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
	var held [MostTasks]int32 // On the stack, since the watchdog must not allocate.
	var errno syscall.Errno
	for got < want && errno == 0 {
		if held[got], errno = forkAndExit(); errno == 0 {
			got++
		}
	}
	for _, pid := range held[:got] {
		for _, err := unix.Wait4(int(pid), nil, unix.WALL, nil); err == unix.EINTR; {
			_, err = unix.Wait4(int(pid), nil, unix.WALL, nil)
		}
	}
	if errno != 0 && errno != unix.EAGAIN {
		return got, errno
	}
	return got, nil
}

// Exit is os.Exit, after any trial on another goroutine, whose children would be left as zombies.
func Exit(status int) {
	trying.Lock()
	os.Exit(status)
}

// forkAndExit makes a child that sends no signal when it dies, which also hides it from Reap.
//
//go:nosplit
//go:norace
func forkAndExit() (int32, syscall.Errno) {
	pid, errno := fork(unix.CLONE_FILES | unix.CLONE_FS)
	if pid == 0 {
		exit(0)
	}
	return int32(pid), errno
}
