package ending

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/internal/proc"
	"initbox/internal/procfs"
	"initbox/internal/sys"
)

// Pause stops p, which a Look has found, and returns a function that continues it.
func (t *Tree) Pause(p procfs.Process) (resume func()) {
	if p.PID < 0 || t.signal(p, false, unix.SIGSTOP) != nil {
		return func() {} // A process that cannot be stopped is looked at as it is.
	}
	return func() {
		if t.signal(p, false, unix.SIGCONT) != nil && t.loop.FS.Failure != nil {
			_ = unix.Kill(p.PID, unix.SIGCONT) // It cannot be checked now, but must not stay stopped.
		}
	}
}

// signal sends sigs to p, and not to a later process with its PID. A child's PID is safe until we reap
// it. Any other process is pinned by a pidfd, and then checked by its start time. Where the kernel or a
// seccomp filter refuses pidfds, the PID would have to be reused between that check and the signal.
func (t *Tree) signal(p procfs.Process, besideLoop bool, sigs ...syscall.Signal) error {
	send := func(sig syscall.Signal) error { return unix.Kill(p.PID, sig) }
	if isSafe := p.PID < 0 || p.Parent == os.Getpid() && !besideLoop && !t.isKept(); !isSafe {
		if pidfd, err := sys.OpenProcess(p.PID); err == nil {
			defer sys.Close(pidfd)
			if sys.SignalProcess(pidfd, 0) == nil {
				send = func(sig syscall.Signal) error { return sys.SignalProcess(pidfd, sig) }
			}
		}
		if !proc.StillThere(t.loop.FS, p) {
			return unix.ESRCH
		}
	}
	err := send(sigs[0])
	for _, sig := range sigs[1:] {
		_ = send(sig) // The first signal may have ended the process.
	}
	return err
}
