package reaper

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
	"initbox/internal/program"
	"initbox/internal/self"
	"initbox/internal/signals"
)

// WrapOptions say how Wrap ends what a command leaves.
type WrapOptions struct {
	// Timeout, unless it is 0, is how long the whole tree may run.
	Timeout time.Duration
	// Grace is the time from SIGTERM to SIGKILL.
	Grace time.Duration
	// Linger is how long a leftover that holds standard output may go on writing.
	Linger time.Duration
	// AllowCut keeps the command's status even when such a leftover had to be ended.
	AllowCut bool
	// Keep names the processes to spare, with their children.
	Keep []string
}

// Wrap runs cmd, ends all that it leaves, and returns the status to exit with.
//
// A process that gets SIGKILL can clean up nothing, so it takes two. The front is the one that the
// caller started, and only forwards signals. It starts this program again, with the same arguments,
// as the keeper: the parent of cmd, outside the caller's process group. Both call Wrap.
func (r *Reaper) Wrap(cmd Command, options WrapOptions) (int, error) {
	adoptOrphans(true)
	if front, ok := frontOfKeeper(); ok {
		return r.keep(cmd, options, front)
	}
	if wrapsItself() {
		return 0, fmt.Errorf("cannot wrap %s: that is the shim which runs wrap; give the real program's full path in it", cmd.Args[0])
	}
	crashLog, err := r.startKeeper(cmd)
	if err != nil {
		return 0, err
	}
	for !r.child.ended {
		r.relay(r.wait(never, nil))
	}
	if r.child.killedBy != 0 { // By the OOM killer, say. Its children are ours now.
		(&sweep{Reaper: r, grace: options.Grace, keep: r.keeps(options.Keep)}).run()
	}
	if err := explainCrash(cmd, crashLog); err != nil {
		return 0, err
	}
	return r.child.status, nil
}

// relay passes sig to the keeper, which passes it to the script.
func (r *Reaper) relay(sig syscall.Signal) {
	// The script is in our process group, so it has had what the keyboard sends. Many programs
	// take a second Ctrl-C as an order to quit without cleaning up.
	typed := r.terminal.ours && (sig == unix.SIGINT || sig == unix.SIGQUIT || sig == unix.SIGTSTP)
	if sig != 0 && !typed {
		r.child.send(sig, false)
	}
	if stopsJobs(sig) { // The caller's shell waits for us to stop, not for the script.
		defer signals.Override(signals.Default, sig)()
		signals.WithMask(unix.SIG_BLOCK, 0, func() { _ = unix.Tgkill(os.Getpid(), unix.Gettid(), sig) })
	}
}

// wrapsItself detects a shim named git that says "wrap -- git", which would fork until no PID is
// left. The front that it makes has the same arguments as the keeper above it.
func wrapsItself() bool {
	var fs procfs.FS
	if parent, err := fs.Process(os.Getppid()); err != nil || parent.Name != keeperName {
		return false
	}
	theirs, _ := fs.CommandLine(os.Getppid())
	ours, _ := fs.CommandLine(procfs.Self)
	return theirs == ours
}

// startKeeper returns the file that is the keeper's standard error until its threads exist, or nil.
// When no PID is free for them, what the Go runtime writes there is for us to put more clearly.
func (r *Reaper) startKeeper(cmd Command) (crashLog *os.File, err error) {
	link := front{pid: os.Getpid(), group: unix.Getpgrp(), stderr: unix.Stderr}
	// SIGCHLD is the one signal that the keeper hears and does not forward.
	where := placement{SysProcAttr: syscall.SysProcAttr{Pdeathsig: unix.SIGCHLD, Setpgid: link.group != 0}}
	if stderr, err := unix.Dup(unix.Stderr); err == nil {
		defer unix.Close(stderr)
		if memory, err := unix.MemfdCreate("initbox-keeper", unix.MFD_CLOEXEC); err == nil {
			link.stderr, crashLog = stderr, os.NewFile(uintptr(memory), "")
			where.streams = []uintptr{0, 1, uintptr(memory)}
		} else {
			unix.CloseOnExec(stderr)
		}
	}
	keeper := Command{os.Args, self.EnvironFor(keeperRole, link.String(), cmd.Env)}
	if err = r.fork("the keeper", self.Executable, keeper, where); errors.Is(err, unix.ENOENT) {
		err = r.fork("the keeper", self.Path(), keeper, where)
	}
	if errors.Is(err, unix.EAGAIN) {
		return nil, program.Explain(cmd.Args[0], err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot start a second initbox to watch over %s: %w", cmd.Args[0], err)
	}
	return crashLog, nil
}

func explainCrash(cmd Command, crashLog *os.File) error {
	written := make([]byte, 256)
	n, _ := crashLog.ReadAt(written, 0)
	firstLine, _, _ := bytes.Cut(written[:n], []byte{'\n'})
	switch {
	case n == 0:
		return nil
	case bytes.Contains(firstLine, []byte("failed to create new OS thread")), bytes.Contains(written, []byte("no PID is free")):
		return program.Explain(cmd.Args[0], unix.EAGAIN)
	}
	return fmt.Errorf("cannot start a second initbox to watch over %s: %s", cmd.Args[0], firstLine)
}
