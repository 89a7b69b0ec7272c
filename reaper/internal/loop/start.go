package loop

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/internal/environ"
	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/internal/program"
	"initbox/internal/sys"
	"initbox/internal/threads"
	"initbox/reaper/internal/spawn"
)

// Find fills in the path of p. Since PATH may lead to a hung mount, it gives up at a request to stop.
// Unless parentDeathSignal is 0, we get that signal from now on when our parent dies.
func (l *Loop) Find(p *spawn.Program, stops StopRule, parentDeathSignal syscall.Signal) error {
	if len(p.Args) == 0 {
		return errors.New("no program to run; name one in Command.Args")
	}
	found := *p
	err := l.Await(stops, func() (err error) {
		keepParentDeathSignal(parentDeathSignal)
		found.Path, found.Fallback, err = program.Prepare(found.Args, found.Env)
		log.FlushBriefly()
		return err
	})
	if err == nil {
		*p = found
	}
	return err
}

// Start forks c to run p, and follows it. Whether the exec has worked is known only when the child has
// ended: see StartFailure.
func (l *Loop) Start(c *Child, p spawn.Program, where spawn.Placement) (err error) {
	if c.SignalsGroup {
		l.lastPID.open(l.FS.Worker)
	}
	c.Path, c.LeadsGroup = p.Path, where.NewGroup || where.NewSession
	c.PID, err = spawn.Start(p, where)
	if err != nil {
		return l.Explain(p.Path, err)
	}
	log.Infof("started %s as PID %d", c.Name, c.PID)
	l.Follow(c, nil)
	return nil
}

// StartFailure returns why a child that has ended never ran, or nil.
func (l *Loop) StartFailure(c *Child) error {
	if err := spawn.StartFailure(); err != nil {
		return l.Explain(c.Path, err)
	}
	return nil
}

// Exec replaces this process with p, and returns only with an error. A signal that has not been read
// waits in the kernel, and meets the default action as p would.
func (l *Loop) Exec(p spawn.Program) error {
	err := l.inbox.WithoutOwnSignals(func() error { return spawn.Exec(p, parentDeath.signal) })
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return l.Explain(p.Path, errno)
	}
	return err
}

// Explain says why the kernel would not run path. It has to read the file, which may block.
func (l *Loop) Explain(path string, refusal error) error {
	explained, err := threads.Do(l.FS.Worker, func() (error, error) { return program.Explain(path, refusal), nil })
	if err != nil {
		return exit.With(exit.CannotRun, fmt.Errorf("cannot run %s: %w", path, refusal))
	}
	return explained
}

// OwnGroup places a child in a new process group, which gets the terminal if we have its foreground.
func (l *Loop) OwnGroup() spawn.Placement {
	return spawn.Placement{NewGroup: true, Terminal: l.Terminal.Ours}
}

// PassSockets keeps socket activation working. LISTEN_PID names the one process that may use the
// sockets, so if it names us, it is changed to name the child.
func PassSockets(p *spawn.Program, where *spawn.Placement) {
	const variable = "LISTEN_PID"
	if env := environ.Env(p.Env); env.Get(variable) == strconv.Itoa(os.Getpid()) {
		env = slices.Clone(env)
		env.Unset(variable)
		env.Unset("LISTEN_PIDFDID") // This variable names us too, and is optional.
		p.Env = env
		where.PIDVariable = variable
	}
}

// InheritedDescriptors lists the descriptors above 2 that our caller has left us. They are told from
// our own by not being close-on-exec.
func (l *Loop) InheritedDescriptors() []int {
	fds, err := l.FS.Descriptors(procfs.Self)
	if err != nil {
		const usualLimit = 1024
		for fd := range usualLimit {
			fds = append(fds, fd)
		}
	}
	return slices.DeleteFunc(fds, func(fd int) bool {
		flags, err := sys.Fcntl(fd, unix.F_GETFD, 0)
		return fd <= unix.Stderr || err != nil || flags&unix.FD_CLOEXEC != 0
	})
}

// Release closes our copies of the descriptors that the workload has inherited. Otherwise the workload
// could not close and rebind a socket, and the reader of a pipe would never see its end.
func (l *Loop) Release(inherited []int) {
	for _, fd := range inherited {
		l.CallersFiles = append(l.CallersFiles, procfs.OwnFile(fd))
	}
	l.Close(inherited)
}

// Close closes descriptors, and does not wait: on FUSE or NFS, even a close can block.
func (l *Loop) Close(fds []int) {
	if len(fds) > 0 {
		l.FS.Worker.Start(func() {
			for _, fd := range fds {
				unix.Close(fd)
			}
		})
	}
}
