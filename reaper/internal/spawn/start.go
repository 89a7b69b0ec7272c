package spawn

import (
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"initbox/internal/sys"

	"golang.org/x/sys/unix"
)

// Placement is how a child differs from us.
type Placement struct {
	// NewGroup and NewSession make the child the leader of a new process group or session, which gets
	// the terminal if Terminal is set.
	NewGroup, NewSession, Terminal bool
	// HookStreams gives the child no input, and sends its output to standard error.
	HookStreams bool
	// PIDVariable, if set, is added to the child's environment, with the child's PID as its value.
	PIDVariable string
}

// launch is all that a child needs between its fork and its exec.
type launch struct {
	*image
	Placement
	shared *sharedState
}

// sharedState is memory that we share with our forks, which have no other way to report to us.
type sharedState struct {
	// failure is the errno of a fork or an exec.
	failure uint32
	keeperState
}

var mapSharedState = sync.OnceValues(func() (*sharedState, error) {
	const size = int(unsafe.Sizeof(sharedState{}))
	page, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANONYMOUS)
	return (*sharedState)(unsafe.Pointer(unsafe.SliceData(page))), err
})

func newLaunch(p Program, where Placement) (l *launch, err error) {
	l = &launch{Placement: where}
	l.shared, err = mapSharedState()
	if err != nil {
		return nil, err
	}
	*l.shared = sharedState{}
	l.image, err = newImage(p)
	if err == nil && where.PIDVariable != "" {
		l.addNumber(where.PIDVariable + "=")
	}
	return l, err
}

// Start forks a child that runs p. It does not wait for the exec, which a signal can stop and a
// slow disk can hold up: ask StartFailure when the child has ended.
func Start(p Program, where Placement) (pid int, err error) {
	l, err := newLaunch(p, where)
	if err != nil {
		return 0, err
	}
	pid, errno := l.fork()
	return pid, sys.AsError(errno)
}

// StartFailure returns why the program that was started last never ran, or nil.
func StartFailure() error {
	b, err := mapSharedState()
	if err != nil {
		return err
	}
	return sys.AsError(syscall.Errno(atomic.LoadUint32(&b.failure)))
}

//go:nosplit
//go:norace
func (l *launch) fork() (pid int, errno syscall.Errno) {
	pid, errno = fork()
	if pid == 0 {
		l.place()
		resetActions(l.ignored, 0)
		l.shared.failure = uint32(l.exec())
		exit(127)
	}
	if errno == 0 && l.NewGroup { // The child does this too, so the group exists whichever runs first.
		sys.Call(unix.SYS_SETPGID, uintptr(pid), uintptr(pid), 0, 0)
	}
	return pid, errno
}

// place applies the Placement, in the child. It goes on after a step that fails, since the program is
// better off running than not.
//
//go:nosplit
//go:norace
func (l *launch) place() {
	pid := int32(sys.Call(unix.SYS_GETPID, 0, 0, 0, 0))
	switch {
	case l.NewSession:
		sys.Call(unix.SYS_SETSID, 0, 0, 0, 0)
		if l.Terminal {
			sys.Call(unix.SYS_IOCTL, 0, unix.TIOCSCTTY, 0, 0)
		}
	case l.NewGroup:
		sys.Call(unix.SYS_SETPGID, 0, 0, 0, 0)
		if l.Terminal {
			sys.Ioctl(0, unix.TIOCSPGRP, &pid)
		}
	}
	if l.HookStreams {
		sys.Call(unix.SYS_DUP3, 2, 1, 0, 0)
		sys.Call(unix.SYS_CLOSE, 0, 0, 0, 0)
		if openToRead("/dev/null\x00") < 0 { // Without /dev/null, a pipe with no writer is an empty input too.
			var ends [2]int32
			sys.Call(unix.SYS_PIPE2, uintptr(unsafe.Pointer(&ends)), 0, 0, 0)
			sys.Call(unix.SYS_CLOSE, uintptr(ends[1]), 0, 0, 0)
		}
	}
	if l.number != nil {
		l.number.set(uint32(pid))
	}
}
