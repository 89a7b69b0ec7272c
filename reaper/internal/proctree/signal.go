package proctree

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
)

func (t *Tree) stillThere(p procfs.Process) bool {
	now, err := t.fs.Process(p.PID)
	return err == nil && now.Started == p.Started
}

// Signal sends sigs to p, and never to a later process with its PID. A child's PID is safe until we
// reap it; any other is pinned by a pidfd and then checked. Where the kernel or a seccomp filter
// denies pidfds, this fails until p has become our child.
func (t *Tree) Signal(p procfs.Process, sigs ...syscall.Signal) error {
	send := func(sig syscall.Signal) error { return unix.Kill(p.PID, sig) }
	if !t.IsChild(p) {
		pidfd, _, errno := unix.RawSyscall(unix.SYS_PIDFD_OPEN, uintptr(p.PID), 0, 0)
		if errno != 0 {
			return errno
		}
		defer func() { _, _, _ = unix.RawSyscall(unix.SYS_CLOSE, pidfd, 0, 0) }()
		if !t.stillThere(p) {
			return unix.ESRCH
		}
		send = func(sig syscall.Signal) error {
			if _, _, errno := unix.RawSyscall6(unix.SYS_PIDFD_SEND_SIGNAL, pidfd, uintptr(sig), 0, 0, 0, 0); errno != 0 {
				return errno
			}
			return nil
		}
	}
	for _, sig := range sigs {
		if err := send(sig); err != nil {
			return err
		}
	}
	return nil
}

// Freeze stops processes until thaw is called, and waits briefly for that to take effect.
func (t *Tree) Freeze(processes []procfs.Process) (thaw func()) {
	const patience = 100 * time.Millisecond
	var frozen []procfs.Process
	for _, p := range processes {
		if t.Signal(p, unix.SIGSTOP) == nil {
			frozen = append(frozen, p)
		}
	}
	start := time.Now()
	for _, p := range frozen {
		for t.mayRun(p) && time.Since(start) < patience {
			time.Sleep(time.Millisecond)
		}
	}
	return func() {
		for _, p := range frozen {
			_ = t.Signal(p, unix.SIGCONT) // If it has gone since, all is well.
		}
	}
}

func (t *Tree) mayRun(p procfs.Process) bool {
	now, err := t.fs.Process(p.PID)
	return err == nil && (now.State == 'R' || now.State == 'S')
}
