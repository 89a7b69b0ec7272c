package reaper

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/internal/self"
)

const (
	keeperRole = "keeper"
	keeperName = "initbox-keeper"
	// timeToTakeName is for a daemon that the script's last line started with &. Until its exec it
	// has the shell's name, and --keep could not tell it.
	timeToTakeName = 100 * time.Millisecond
)

// front is what the keeper is told of the process that started it.
type front struct {
	pid int
	// group is the caller's process group, or 0 if that lies outside our PID namespace.
	group int
	// stderr is the descriptor that holds the real standard error.
	stderr int
}

func (f front) String() string { return fmt.Sprint(f.pid, f.group, f.stderr) }

func (f front) gone() bool { return os.Getppid() != f.pid }

func frontOfKeeper() (f front, ok bool) {
	detail, ok := self.Role(keeperRole)
	if ok {
		_, err := fmt.Sscan(detail, &f.pid, &f.group, &f.stderr)
		ok = err == nil
	}
	return f, ok
}

// keep is the keeper's side of Wrap.
func (r *Reaper) keep(cmd Command, options WrapOptions, front front) (int, error) {
	if front.stderr != unix.Stderr && unix.Dup3(front.stderr, unix.Stderr, 0) == nil {
		_ = unix.Close(front.stderr)
	}
	if front.gone() {
		return exit.BySignal(unix.SIGKILL), nil
	}
	self.Rename(keeperName)
	output := r.tree.Output()
	if err := r.startScript(cmd, front.group); err != nil {
		return 0, err
	}

	deadline, stopped := after(options.Timeout), false
	for !r.child.ended && !passed(deadline) && !front.gone() {
		if sig := r.wait(deadline, nil); sig != 0 {
			r.child.send(sig, false)
			stopped = stopped || asksToStop(sig)
		}
	}

	s := &sweep{Reaper: r, grace: options.Grace, keep: r.keeps(options.Keep)}
	if !r.child.ended {
		if !front.gone() {
			log.Errorf("%s did not finish in %v (--timeout); ending %s", cmd.Args[0], options.Timeout, describe(s.list()))
		}
		s.run()
		return exit.Timeout, nil
	}
	if len(options.Keep) > 0 {
		s.holdOff = timeToTakeName
	}
	// Nobody waits for the rest of the output of a script that was told to stop, and failed.
	stopped = stopped && r.child.status != 0 || asksToStop(r.child.killedBy)
	if output == nil || stopped || front.gone() {
		s.run()
		return r.child.status, nil
	}
	until := earliest(deadline, time.Now().Add(options.Linger))
	s.linger = &linger{tree: r.tree, output: output, until: until, abandoned: front.gone}
	s.run()
	return judgeCut(r.child.status, s.linger.cut, options, passed(deadline) && until.Equal(deadline)), nil
}

// startScript puts the script in the caller's process group, so that the caller's own clean-up and
// the keyboard reach it, and then takes the keeper out of the caller's session. A parent in another
// group of that session would change whether the caller's group counts as orphaned, for which the
// kernel may send it SIGHUP.
func (r *Reaper) startScript(cmd Command, group int) error {
	err := r.start(cmd.Args[0], cmd, placement{SysProcAttr: syscall.SysProcAttr{Setpgid: group != 0, Pgid: group}})
	// The leader of a group cannot start a session, so we pass through the caller's.
	if group == 0 || unix.Setpgid(0, group) == nil {
		_, _ = unix.Setsid() // It fails only for a leader.
	}
	return err
}

// keeps returns the test for --keep. The script itself is never spared.
func (r *Reaper) keeps(names []string) func(procfs.Process) bool {
	return func(p procfs.Process) bool {
		isScript := p.PID == r.child.pid && !r.child.ended
		return !isScript && !p.Zombie() && slices.ContainsFunc(names, func(name string) bool {
			return p.Name == name[:min(len(name), procfs.NameLength)]
		})
	}
}

// judgeCut returns wrap's status. A caller such as Argo CD takes status 0 to mean that the output
// is whole, and prunes what is missing from it.
func judgeCut(status int, cut []procfs.Process, options WrapOptions, timedOut bool) int {
	switch {
	case len(cut) == 0:
		return status
	case timedOut:
		log.Errorf("the output may be cut short: after %v (--timeout) it was still held by %s", options.Timeout, describe(cut))
		return exit.Timeout
	case options.AllowCut:
		log.Warnf("ended what still held standard output: %s", describe(cut))
		return status
	}
	log.Errorf("the output may be cut short: ended what still held it after the script: %s; "+
		"wait for that in the script or redirect its output, or see --linger and --allow-cut", describe(cut))
	if status == 0 {
		return exit.Timeout
	}
	return status
}
