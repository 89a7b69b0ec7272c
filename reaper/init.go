package reaper

import (
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/signals"
)

// Options say how Run looks after the workload.
type Options struct {
	// Group sends signals to the workload's whole process group.
	Group bool
	// Rewrites forwards a signal as another, or drops it if that is 0.
	Rewrites map[syscall.Signal]syscall.Signal
	// OKExits are statuses to report as 0.
	OKExits []int
	// StopSignal, unless it is 0, is a request to stop as SIGTERM is, and is what the watchdog sends.
	StopSignal syscall.Signal
	// StopDelay holds the first SIGTERM back.
	StopDelay time.Duration
	// StopTimeout, unless it is 0, is the time from forwarding SIGTERM to sending SIGKILL.
	StopTimeout time.Duration
	// Grace is the time from SIGTERM to SIGKILL when initbox itself ends a process.
	Grace time.Duration
	// MaxOrphanAge, unless it is 0, is how long an orphan may live as one. Keep names those to spare.
	MaxOrphanAge time.Duration
	Keep         []string
	Watchdog     Watchdog

	// The rest let Run stand in for other inits.

	// Leftovers says what becomes of the processes that outlive the workload.
	Leftovers Leftovers
	// NoSubreaper leaves orphans to PID 1.
	NoSubreaper bool
	// NewSession gives the workload a session, and no blocked or ignored signals.
	NewSession bool
	// SameGroup leaves the workload in our process group, with no blocked or ignored signals.
	SameGroup bool
	// StopAlong stops this process too, after it has forwarded SIGTSTP, SIGTTIN or SIGTTOU.
	StopAlong bool
	// LeaveDirectory changes to / once the workload has started.
	LeaveDirectory bool
	// WarnOfOrphans logs each orphan that is reaped.
	WarnOfOrphans bool
	// StartFailure, if set, picks the status for a workload that cannot be started. Its argument
	// wraps the kernel's error.
	StartFailure func(error) int
	// ParentDeathSignal, unless it is 0, is sent to this process when its parent dies.
	ParentDeathSignal syscall.Signal
}

// NeedsInit reports whether a setting works only while this process stays beside the workload.
func (o Options) NeedsInit() bool {
	return o.Group || len(o.Rewrites) > 0 || len(o.OKExits) > 0 || o.StopDelay > 0 || o.StopTimeout > 0 ||
		o.MaxOrphanAge > 0 || o.Watchdog.Interval > 0
}

// Leftovers is a way to treat the processes that outlive the workload.
type Leftovers int

const (
	// Drain sends them SIGTERM, waits for them, and sends SIGKILL after Options.Grace.
	Drain Leftovers = iota
	// Abandon leaves them alone.
	Abandon
	// TerminateGroup sends SIGTERM to the workload's process group, and does not wait.
	TerminateGroup
)

// Run is the init: it starts cmd, looks after it until it ends, and returns the status to exit with.
func (r *Reaper) Run(cmd Command, options Options) (int, error) {
	r.prepare(options)
	if err := r.start(cmd.Args[0], cmd, r.placeWorkload(options)); err != nil {
		r.terminal.takeBack()
		if options.StartFailure != nil {
			err = exit.With(options.StartFailure(err), err)
		}
		return 0, err
	}
	if options.LeaveDirectory {
		_ = os.Chdir("/") // It only keeps us from pinning a mount.
	}
	s := supervisor{Reaper: r, Options: options, watch: options.Watchdog.start()}
	s.supervise()
	r.terminal.takeBack()

	switch options.Leftovers {
	case Drain:
		r.Drain(options.Grace)
	case TerminateGroup:
		if sig := s.rewrite(unix.SIGTERM); sig != 0 {
			_ = unix.Kill(-r.child.pid, sig) // The group is usually empty by now.
		}
	case Abandon:
	}
	switch {
	case s.condemned:
		return exit.Watchdog, nil
	case slices.Contains(options.OKExits, r.child.status):
		return 0, nil
	}
	return r.child.status, nil
}

func (r *Reaper) prepare(options Options) {
	adoptOrphans(!options.NoSubreaper)
	r.warnOfOrphans = options.WarnOfOrphans
	if sig := options.ParentDeathSignal; sig != 0 {
		// This belongs to the calling thread, which like all of ours lasts as long as we do.
		if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(sig), 0, 0, 0); err != nil {
			log.Warnf("cannot ask for %s on the parent's death: %v", signals.Name(sig), err)
		}
	}
}

func (r *Reaper) placeWorkload(options Options) placement {
	switch {
	case options.NewSession:
		return r.ownSession()
	case options.SameGroup:
		return placement{cleanSignals: true}
	}
	return r.ownGroup()
}

// supervisor is the state of one Run.
type supervisor struct {
	*Reaper
	Options
	watch *watch
	// releaseAt is when a SIGTERM that is held back goes out, and killAt when SIGKILL does.
	releaseAt, killAt time.Time
	// stopping is set by the first SIGTERM, and condemned by the watchdog.
	stopping, condemned bool
}

func (s *supervisor) supervise() {
	defer s.watch.stop()
	for !s.child.ended {
		if sig := s.wait(earliest(s.releaseAt, s.killAt), s.watch.wake); sig != 0 {
			s.receive(sig)
		}
		if passed(s.releaseAt) {
			s.releaseAt = never
			s.forward(unix.SIGTERM)
		}
		if !s.condemned && s.watch.tripped.Load() {
			s.condemned = true
			s.forward(unix.SIGTERM)
			s.child.send(unix.SIGCONT, s.Group)
			s.killAt = earliest(s.killAt, time.Now().Add(s.Grace))
		}
		if passed(s.killAt) && !s.child.ended {
			s.killAt = never
			log.Warnf("%s did not stop in time after SIGTERM; sending SIGKILL", s.child.name)
			s.child.send(unix.SIGKILL, s.Group)
		}
	}
}

func (s *supervisor) receive(sig syscall.Signal) {
	switch {
	case sig == unix.SIGTERM && !s.stopping && s.StopDelay > 0:
		log.Infof("holding SIGTERM back for %v", s.StopDelay)
		s.releaseAt = after(s.StopDelay)
	case sig == unix.SIGTERM:
		s.releaseAt = never
		s.forward(sig)
	case (sig == unix.SIGTTIN || sig == unix.SIGTTOU) && s.terminal.ours && !s.StopAlong:
		// The terminal sends these to all of our group when one member, such as a pager after
		// us in a pipeline, touches it. They are no reason to stop the workload.
	default:
		s.forward(sig)
	}
	s.stopping = s.stopping || sig == unix.SIGTERM
	if s.StopAlong && stopsJobs(sig) {
		_ = unix.Kill(os.Getpid(), unix.SIGSTOP) // The kernel spares PID 1.
	}
}

func (s *supervisor) forward(received syscall.Signal) {
	sig := s.rewrite(received)
	if sig == 0 {
		log.Infof("dropping %s", signals.Name(received))
		return
	}
	s.child.send(sig, s.Group)
	if received == unix.SIGTERM || sig == unix.SIGTERM {
		s.watch.stop() // A workload that is shutting down fails its checks, and rightly so.
		s.killAt = earliest(s.killAt, after(s.StopTimeout))
	}
}

func (s *supervisor) rewrite(sig syscall.Signal) syscall.Signal {
	if other, ok := s.Rewrites[sig]; ok {
		return other
	}
	return sig
}

func stopsJobs(sig syscall.Signal) bool {
	return sig == unix.SIGTSTP || sig == unix.SIGTTIN || sig == unix.SIGTTOU
}
