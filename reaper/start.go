package reaper

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/program"
	"initbox/internal/self"
	"initbox/internal/signals"
)

// Command is a program to start. Args[0] is looked up on the PATH in Env, as execvp(3) does it.
type Command struct {
	Args []string
	Env  []string
}

// placement is how a child differs from us.
type placement struct {
	syscall.SysProcAttr
	// streams replace our own three.
	streams []uintptr
	// cleanSignals starts it with no signal blocked or ignored, whatever we were started with.
	cleanSignals bool
}

// ownGroup is a new process group, which gets the terminal if that is ours to give.
func (r *Reaper) ownGroup() placement {
	return placement{SysProcAttr: syscall.SysProcAttr{Setpgid: true, Foreground: r.terminal.ours}}
}

// ownSession is a new session, likewise.
func (r *Reaper) ownSession() placement {
	return placement{SysProcAttr: syscall.SysProcAttr{Setsid: true, Setctty: r.terminal.giveUp()}, cleanSignals: true}
}

// start makes cmd our child, which the log calls name.
func (r *Reaper) start(name string, cmd Command, where placement) error {
	return program.Launch(cmd.Args, cmd.Env, func(path string, args []string) error {
		return r.fork(name, path, Command{args, cmd.Env}, where)
	})
}

func (r *Reaper) fork(name, path string, cmd Command, where placement) (err error) {
	attributes := &syscall.ProcAttr{Env: cmd.Env, Files: where.streams, Sys: &where.SysProcAttr}
	if where.streams == nil {
		attributes.Files = []uintptr{0, 1, 2} // Any others that we inherited pass on by themselves.
	}
	var pid int
	forkExec := func() { pid, err = syscall.ForkExec(path, cmd.Args, attributes) }
	if where.cleanSignals {
		signals.WithMask(unix.SIG_SETMASK, 0, forkExec)
	} else {
		r.asInherited(forkExec)
	}
	if err != nil {
		return err
	}
	r.child = newChild(name, pid)
	r.lookAgain() // For zombies from before our exec.
	return nil
}

// asInherited runs a fork or an exec with the signals ignored that were ignored when we started.
// Go resets the handlers of the child, except for signals that it was told to ignore.
func (r *Reaper) asInherited(launch func()) {
	for _, sig := range r.ignored {
		signal.Ignore(sig)
		defer signal.Notify(r.others, sig)
	}
	launch()
}

// Exec replaces this process with cmd. It returns only with an error.
func (r *Reaper) Exec(cmd Command) error {
	adoptOrphans(false) // The setting would outlive the exec, and cmd may not reap.
	log.Infof("becoming %s", cmd.Args[0])
	log.Flush()
	// From here a request to stop ends us at once. One that our handler caught would be lost.
	signals.Override(signals.Default, unix.SIGTERM, unix.SIGINT, unix.SIGQUIT)
	if err := r.CheckInterrupted(); err != nil {
		return err
	}
	return program.Launch(cmd.Args, cmd.Env, func(path string, args []string) (err error) {
		r.asInherited(func() { err = self.Exec(path, args, cmd.Env) })
		return err
	})
}

// CheckInterrupted returns an error if a request to stop has arrived while no command was running.
// It drops any other signal from that time, which nobody was there to take.
func (r *Reaper) CheckInterrupted() error {
	// Stop returns once every signal that was caught has reached its channels.
	barrier := make(chan os.Signal, 1)
	signal.Notify(barrier, unix.SIGCHLD)
	signal.Stop(barrier)
	for sig := r.queuedSignal(); sig != nil; sig = r.queuedSignal() {
		if received, _ := sig.(syscall.Signal); asksToStop(received) {
			return stoppedEarly(received)
		}
	}
	return nil
}

func stoppedEarly(sig syscall.Signal) error {
	return exit.With(exit.BySignal(sig), fmt.Errorf("stopped by %s before the workload started", signals.Name(sig)))
}
