package reaper

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/signals"
	"initbox/internal/sys"
	"initbox/internal/text"
	"initbox/reaper/internal/inbox"
)

// suspendDelay lets a SIGCONT that is close behind a SIGTSTP arrive before we stop ourselves.
const suspendDelay = 10 * time.Millisecond

// supervisor forwards signals to one child, and sees its stop through.
type supervisor struct {
	*Reaper
	child *child
	stop  stop
	// reaps is the child that is really ours. Under wrap that is the keeper.
	reaps *child
	// afterWait, if set, brings child up to date.
	afterWait func()
	// drops, if set, picks signals that are not to be forwarded.
	drops func(syscall.Signal) bool
	// suspendsWith, if set, says how this process stops too after a signal that stops a job.
	suspendsWith func(syscall.Signal) syscall.Signal
	suspendOn    syscall.Signal
	suspendAt    time.Time
}

// turn waits once, until deadline at the latest, and sends what is due. It returns what arrived.
func (s *supervisor) turn(deadline time.Time) syscall.Signal {
	var sig inbox.Signal
	if len(s.early) > 0 {
		sig, s.early = s.early[0], s.early[1:]
	} else {
		sig = s.wait(s.reaps, earliest(deadline, earliest(s.stop.next(), s.suspendAt)))
	}
	if s.afterWait != nil {
		s.afterWait()
	}
	now := time.Now()
	if sig.Number != 0 {
		s.receive(sig, now)
	} else if reached(s.suspendAt, now) && s.inbox.Suspend(s.suspendOn) {
		s.suspendAt = never
	}
	if due := s.stop.due(now); due != 0 && !s.child.ended {
		if due == unix.SIGKILL {
			s.warnOfKill(now)
		}
		s.send(inbox.Signal{Number: due})
	}
	return sig.Number
}

func (s *supervisor) receive(sig inbox.Signal, now time.Time) {
	received := sig.Number
	if received == unix.SIGCONT {
		s.suspendAt = never
	} else if s.suspendsWith != nil && stopsJobs(received) {
		s.suspendOn, s.suspendAt = s.suspendsWith(received), now.Add(suspendDelay)
	}
	if sig.Number = s.stop.receive(received, now); s.drops != nil && s.drops(received) {
		sig.Number = 0
	}
	switch {
	case sig.Number != 0:
		s.send(sig)
	case !log.Verbose():
	case s.stop.isRequest(received) && !s.stop.releaseAt.IsZero():
		log.Infof("holding %s back for %v", signals.Name(received), s.stop.delay)
	default:
		log.Infof("dropping %s", signals.Name(received))
	}
}

func (s *supervisor) send(sig inbox.Signal) {
	// SIGTERM is what the leftovers would get, so a later one replaces any other.
	had := s.asked.Load().signal
	isNews := had == 0 && sig.Number == s.stop.sent || had != unix.SIGTERM && sig.Number == unix.SIGTERM
	if isNews && !s.child.ended {
		s.asked.Store(&asked{signal: sig.Number, pid: s.child.pid, group: s.child.group, at: sys.Ticks()})
	}
	s.child.send(sig)
}

func (s *supervisor) warnOfKill(now time.Time) {
	request, whom := "the request to stop", "it"
	if s.stop.sent != 0 {
		request = signals.Name(s.stop.sent)
	}
	if s.child.group {
		whom = "it and its process group"
	}
	log.Warnf("%s (PID %d) did not stop within %v of %s; sending SIGKILL to %s",
		s.child.name, s.child.pid, text.Roughly(now.Sub(s.stop.sentAt)), request, whom)
}

func stopsJobs(sig syscall.Signal) bool {
	return sig == unix.SIGTSTP || sig == unix.SIGTTIN || sig == unix.SIGTTOU
}
