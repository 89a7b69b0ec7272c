package reaper

import (
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/internal/environ"
	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/internal/program"
	"initbox/internal/signals"
	"initbox/internal/sys"
)

// Command is a program to start. Args[0] is looked up on the PATH in Env, as execvp(3) does it.
type Command struct {
	Args []string
	Env  []string
}

func (r *Reaper) prepare(cmd Command) (sys.Program, error) {
	p, err := program.Prepare(cmd.Args, cmd.Env)
	p.Limits = r.limits
	return p, err
}

// start makes p our child, which the log calls name. Whether its exec worked shows when it has ended.
func (r *Reaper) start(name string, p sys.Program, where sys.Placement) (*child, error) {
	pid, err := sys.Start(p, where)
	if err != nil {
		return nil, program.Explain(p.Path, err)
	}
	log.Infof("started %s as PID %d", name, pid)
	return &child{name: name, path: p.Path, pid: pid}, nil
}

// ownGroup is a new process group, which gets the terminal if that is ours to give.
func (r *Reaper) ownGroup() sys.Placement {
	return sys.Placement{NewGroup: true, Terminal: r.terminal.ours}
}

// passSockets keeps socket activation working. Its variable names the one process that may use the
// descriptors, and that is to be the child and not us.
func passSockets(p *sys.Program, where *sys.Placement) {
	const variable = "LISTEN_PID"
	if env := environ.Env(p.Env); env.Get(variable) == strconv.Itoa(os.Getpid()) {
		env = slices.Clone(env)
		env.Unset(variable)
		env.Unset("LISTEN_PIDFDID") // It names us too, and is checked only if it is there.
		p.Env, where.PIDVariable = env, variable
	}
}

// inheritedDescriptors lists those after the three streams. All of our own are closed by an exec.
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

// release closes descriptors that the workload has now. While we held a socket it could not close
// and rebind that, and the reader of a pipe would see no end.
func (r *Reaper) release(inherited []int) {
	for _, fd := range inherited {
		r.callersFiles = append(r.callersFiles, procfs.OwnFile(fd))
		sys.Close(fd)
	}
}

// adoptOrphans makes us the parent of every orphan below us, as PID 1 is anyway.
func adoptOrphans() {
	if err := sys.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1); err != nil && os.Getpid() != 1 {
		log.Warnf("cannot become a subreaper: %v; orphans will go to PID 1", err)
	}
}

// keepParentDeathSignal comes before each start, since a change of user may have cleared it.
func keepParentDeathSignal(instead syscall.Signal) {
	if err := sys.KeepParentDeathSignal(instead); err != nil {
		log.Warnf("cannot ask for %s on the parent's death: %v", signals.Name(instead), err)
	}
}
