package reaper

import (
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

// Command is a program to start.
type Command struct {
	// Args begin with the program, which is looked up on the PATH in Env as execvp(3) does it.
	Args []string
	// Env is the program's whole environment. Unlike in os/exec, nil is an empty one: to pass on
	// that of this process, use os.Environ().
	Env []string
}

// prepare finds the program of cmd. Since PATH may lead to a hung mount, it gives up at a request to stop.
// Unless parentDeathSignal is 0, we get that signal from now on when our parent dies.
func (r *Reaper) prepare(cmd Command, stops stopRule, parentDeathSignal syscall.Signal) (spawn.Program, error) {
	p := spawn.Program{Args: cmd.Args, Env: cmd.Env, Limits: r.limits}
	var path string
	var fallback []string
	err := r.await(stops, func() (err error) {
		keepParentDeathSignal(parentDeathSignal)
		path, fallback, err = program.Prepare(cmd.Args, cmd.Env)
		log.FlushBriefly()
		return err
	})
	if err == nil {
		p.Path, p.Fallback = path, fallback
	}
	return p, err
}

// explain says why the kernel would not run path. It has to read the file, which may block.
func (r *Reaper) explain(path string, refusal error) error {
	explained, err := threads.Do(r.worker, func() (error, error) { return program.Explain(path, refusal), nil })
	if err != nil {
		return exit.With(exit.CannotRun, fmt.Errorf("cannot run %s: %w", path, refusal))
	}
	return explained
}

// startFailure returns why a child that has ended never ran, or nil.
func (r *Reaper) startFailure(c *child) error {
	if err := spawn.StartFailure(); err != nil {
		return r.explain(c.path, err)
	}
	return nil
}

// start forks a child that runs p, and that the log calls name. Whether the exec has worked is known
// only when the child has ended: see startFailure.
func (r *Reaper) start(name string, p spawn.Program, where spawn.Placement) (*child, error) {
	pid, err := spawn.Start(p, where)
	if err != nil {
		return nil, r.explain(p.Path, err)
	}
	log.Infof("started %s as PID %d", name, pid)
	return &child{name: name, path: p.Path, pid: pid}, nil
}

// ownGroup places a child in a new process group, which gets the terminal if we have its foreground.
func (r *Reaper) ownGroup() spawn.Placement {
	return spawn.Placement{NewGroup: true, Terminal: r.terminal.ours}
}

// passSockets keeps socket activation working. LISTEN_PID names the one process that may use the
// sockets, so if it names us, it is changed to name the child.
func passSockets(p *spawn.Program, where *spawn.Placement) {
	const variable = "LISTEN_PID"
	if env := environ.Env(p.Env); env.Get(variable) == strconv.Itoa(os.Getpid()) {
		env = slices.Clone(env)
		env.Unset(variable)
		env.Unset("LISTEN_PIDFDID") // This variable names us too, and is optional.
		p.Env = env
		where.PIDVariable = variable
	}
}

// inheritedDescriptors lists the descriptors above 2 that our caller has left us. They are told from
// our own by not being close-on-exec.
func (r *Reaper) inheritedDescriptors() []int {
	fds, err := r.tree.FS().Descriptors(procfs.Self)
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

// release closes our copies of the descriptors that the workload has inherited. Otherwise the workload
// could not close and rebind a socket, and the reader of a pipe would never see its end.
func (r *Reaper) release(inherited []int) {
	for _, fd := range inherited {
		r.callersFiles = append(r.callersFiles, procfs.OwnFile(fd))
	}
	if len(inherited) > 0 {
		r.worker.Start(func() { // On FUSE or NFS, even a close can block.
			for _, fd := range inherited {
				unix.Close(fd)
			}
		})
	}
}

// becomeSubreaper makes us the parent of every orphan below us, as PID 1 is anyway.
// A gVisor without subreapers lets PID 1 set the flag all the same, but not read it back.
func becomeSubreaper() error {
	err := sys.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1)
	if err == nil && !sys.IsSubreaper() {
		return unix.EINVAL
	}
	return err
}

func adoptOrphans() {
	if err := becomeSubreaper(); err != nil && os.Getpid() != 1 {
		log.Warnf("cannot become a subreaper: %v; orphans will go to PID 1", err)
	}
}
