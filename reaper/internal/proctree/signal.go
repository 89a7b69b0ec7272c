package proctree

import (
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
	"initbox/internal/sys"
)

// Identity tells a process from a later one with the same PID.
type Identity struct{ PID, started int }

// Identify returns the Identity of p.
func Identify(p procfs.Process) Identity { return Identity{p.PID, p.Started} }

// stillThere reports whether p's PID still belongs to p.
func (t *Tree) stillThere(p procfs.Process) bool {
	now, err := t.fs.Process(p.PID)
	if err != nil {
		return p.State == 0 // /proc has never shown p, so its absence there says nothing.
	}
	return now.Started == p.Started
}

// Signal sends sigs to p, and never to a later process with its PID. A child's PID is safe until the
// caller reaps it. Any other process is pinned by a pidfd and then checked. Where the kernel or a seccomp
// filter denies pidfds, Signal fails until p is a child of initbox. The exception is a kernel without
// subreapers, where p may never become one.
func (t *Tree) Signal(p procfs.Process, sigs ...syscall.Signal) error {
	if p.Parent == t.self {
		return sendEach(sigs, func(sig syscall.Signal) error { return unix.Kill(p.PID, sig) })
	}
	return t.checkAndSignal(p, t.IsTop(p) || t.strays != nil, sigs)
}

// SignalEvenUnpinned is Signal for a caller that does not reap, and so cannot wait to inherit p.
// Without pidfds it checks p and then signals its PID. The signal could reach another process only
// if the kernel reused the PID between the two calls.
func (t *Tree) SignalEvenUnpinned(p procfs.Process, sigs ...syscall.Signal) error {
	return t.checkAndSignal(p, true, sigs)
}

// Continue undoes a SIGSTOP. It does so even when p cannot be checked: SIGCONT would not hurt
// another process that had its PID.
func (t *Tree) Continue(p procfs.Process) {
	if t.Signal(p, unix.SIGCONT) != nil && t.fs.Failure != nil {
		_ = unix.Kill(p.PID, unix.SIGCONT) // If it has gone since, all is well.
	}
}

func (t *Tree) checkAndSignal(p procfs.Process, evenUnpinned bool, sigs []syscall.Signal) error {
	send := func(sig syscall.Signal) error { return unix.Kill(p.PID, sig) }
	if pidfd, err := sys.OpenProcess(p.PID); err == nil {
		defer sys.Close(pidfd)
		send = func(sig syscall.Signal) error { return sys.SignalProcess(pidfd, sig) }
	} else if !evenUnpinned {
		return err
	}
	if !t.stillThere(p) {
		return unix.ESRCH
	}
	return sendEach(sigs, send)
}

func sendEach(sigs []syscall.Signal, send func(syscall.Signal) error) error {
	for i, sig := range sigs {
		// The first signal may end the process, and its parent may reap it before the second goes out.
		if err := send(sig); err != nil && i == 0 {
			return err
		}
	}
	return nil
}
