package proctree

import (
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
	"initbox/internal/sys"
)

// Identity tells a process from a later one with the same PID.
type Identity struct{ pid, started int }

// Identify returns that of p.
func Identify(p procfs.Process) Identity { return Identity{p.PID, p.Started} }

func (t *Tree) stillThere(p procfs.Process) bool {
	now, err := t.fs.Process(p.PID)
	return err == nil && now.Started == p.Started || err != nil && p.State == 0
}

// Signal sends sigs to p, and never to a later process with its PID. A child's PID is safe until we
// reap it; any other is pinned by a pidfd and then checked. Where the kernel or a seccomp filter
// denies pidfds, this fails until p is a child of initbox.
func (t *Tree) Signal(p procfs.Process, sigs ...syscall.Signal) error {
	return t.signal(p, t.IsTop(p), sigs)
}

// SignalEvenUnpinned is Signal that does not fail for want of pidfds. It then checks p and signals
// its PID, which could be a stranger's only if the kernel had reused it between those two calls.
func (t *Tree) SignalEvenUnpinned(p procfs.Process, sigs ...syscall.Signal) error {
	return t.signal(p, true, sigs)
}

func (t *Tree) signal(p procfs.Process, evenUnpinned bool, sigs []syscall.Signal) error {
	send := func(sig syscall.Signal) error { return unix.Kill(p.PID, sig) }
	if p.Parent != t.self {
		if pidfd, err := sys.OpenProcess(p.PID); err == nil {
			defer sys.Close(pidfd)
			send = func(sig syscall.Signal) error { return sys.SignalProcess(pidfd, sig) }
		} else if !evenUnpinned {
			return err
		}
		if !t.stillThere(p) {
			return unix.ESRCH
		}
	}
	for i, sig := range sigs {
		// The first signal may end p, and its parent may reap it before the second goes out.
		if err := send(sig); err != nil && i == 0 {
			return err
		}
	}
	return nil
}
