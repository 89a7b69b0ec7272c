// Package loop is the one place where initbox waits. It starts children, reaps them, forwards signals
// to them, and sees a request to stop through.
//
// The loop makes only system calls that never wait. All that can block goes to its Worker, or to Await.
package loop

import (
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/internal/program"
	"initbox/internal/sys"
	"initbox/internal/threads"
	"initbox/reaper/internal/inbox"
)

// Loop is the owner of this process's signals and children. It serves one goroutine.
type Loop struct {
	// FS reads /proc through the loop's Worker, so that no read blocks for long.
	FS       *procfs.FS
	Terminal Terminal
	// CallersFiles are standard input, and the files behind the inherited descriptors that we have closed.
	CallersFiles []procfs.File
	// WarnOfOrphans logs each orphan that is reaped, and Reaped counts them.
	WarnOfOrphans bool
	Reaped        atomic.Uint64

	inbox  *inbox.Inbox
	poller *sys.Poller
	// earlySignals arrived while no command was running, and wait to be forwarded to the next one.
	earlySignals []inbox.Signal
	// mayHaveDeaths says that a child may be waiting to be reaped.
	mayHaveDeaths bool
	// child is the one child whose status matters. afterReap, if set, runs each time that we have reaped.
	child     *Child
	afterReap func()
	lastPID   lastPID
}

// New takes over the process's signals, and gets the threads and the descriptors that the loop needs.
// A process does so once.
func New() (*Loop, error) {
	inbox.Catch()
	if err := sys.CheckCalls(); err != nil {
		return nil, fmt.Errorf("cannot start: %w", err)
	}
	const descriptors = 2 // The inbox and the poller.
	if err := threads.StartPoller(descriptors); err != nil {
		return nil, err
	}
	threads.UseOwnSettings()
	threads.EndSurplus(threads.Base)
	if err := ReserveThreads(threads.Base); err != nil {
		return nil, err
	}
	signals, err := inbox.Open()
	if err != nil {
		return nil, fmt.Errorf("cannot start: cannot wait for signals: %w", err)
	}
	poller, err := sys.NewPoller()
	if err == nil {
		err = poller.Watch(signals.FD)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start: cannot wait for events: %w", err)
	}
	log.Detach()
	return &Loop{
		FS: &procfs.FS{Worker: threads.NewWorker()}, Terminal: findTerminal(), CallersFiles: []procfs.File{procfs.OwnFile(unix.Stdin)},
		inbox: signals, poller: poller, mayHaveDeaths: true,
	}, nil
}

// ReserveThreads is threads.Reserve with an error for the user.
func ReserveThreads(budget int) error {
	if threads.Reserve(budget) != nil {
		return exit.With(exit.CannotRun, fmt.Errorf("cannot start: %s", program.NoPIDFree))
	}
	return nil
}

// Follow has the loop record the end of c, in place of any earlier child. afterReap may be nil.
func (l *Loop) Follow(c *Child, afterReap func()) { l.child, l.afterReap = c, afterReap }

// Interrupt ends the present Wait, or else the next. Any goroutine may call it.
func (l *Loop) Interrupt() { l.poller.Interrupt() }

// Wait sleeps until a signal arrives, a child dies or the deadline passes, and may return sooner.
// It reaps the children that have died, and returns the signal that has arrived, or the zero Signal.
func (l *Loop) Wait(until time.Time) inbox.Signal {
	sig := l.inbox.Next()
	if sig.Number == 0 && !l.mayHaveDeaths {
		l.poller.Wait(until)
		sig = l.inbox.Next()
	} else {
		l.poller.Yield()
	}
	if sig.Number == unix.SIGCHLD {
		sig = inbox.Signal{}
		l.mayHaveDeaths = true
	}
	if l.mayHaveDeaths {
		l.Reap()
	}
	return sig
}

// Reap collects the children that have died, and reports whether any child is left.
func (l *Loop) Reap() (hasChildren bool) {
	if l.afterReap != nil {
		defer l.afterReap()
	}
	const mostAtOnce = 1024 // A storm of deaths must not hold up signals.
	for range mostAtOnce {
		pid, how, hasChildren := sys.Reap()
		switch {
		case pid == 0:
			l.mayHaveDeaths = false
			return hasChildren
		case l.child != nil && pid == l.child.PID && !l.child.Ended:
			l.child.End(how)
		default:
			l.countOrphan(pid)
		}
	}
	l.mayHaveDeaths = true
	return true
}

func (l *Loop) countOrphan(pid int) {
	l.Reaped.Add(1)
	if l.WarnOfOrphans {
		log.Warnf("reaped orphan PID %d", pid)
	} else if log.Verbose() {
		log.Infof("reaped orphan PID %d", pid)
	}
}
