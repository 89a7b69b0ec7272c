package reaper

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/self"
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
	// ownChild is the process that we have forked and must reap. Under wrap it is the keeper, and otherwise child.
	ownChild *child
	// afterWait, if set, brings child up to date.
	afterWait func()
	// drops, if set, picks signals that are not to be forwarded.
	drops func(syscall.Signal) bool
	// suspendsWith, if set, makes this process stop too after SIGTSTP, SIGTTIN or SIGTTOU. It returns the
	// signal to stop with.
	suspendsWith func(syscall.Signal) syscall.Signal
	// This process is to stop with suspendOn at suspendAt.
	suspendOn syscall.Signal
	suspendAt time.Time
	hasSlept  bool
}

// waitAndForward waits for one event, until deadline at the latest, and sends the child the signals
// that are due. It returns the signal that has arrived, or 0.
func (s *supervisor) waitAndForward(deadline time.Time) syscall.Signal {
	var sig inbox.Signal
	if len(s.earlySignals) > 0 {
		sig, s.earlySignals = s.earlySignals[0], s.earlySignals[1:]
	} else {
		if !s.hasSlept {
			s.hasSlept = true
			self.DropPages()
		}
		sig = s.wait(s.ownChild, earliest(deadline, earliest(s.stop.next(), s.suspendAt)))
	}
	if s.afterWait != nil {
		s.afterWait()
	}
	now := time.Now()
	if sig.Number != 0 {
		s.receive(sig, now)
	} else if reached(s.suspendAt, now) {
		if suspended := s.inbox.Suspend(s.suspendOn); suspended {
			s.suspendAt = never
		}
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
	sig.Number = s.stop.receive(received, now)
	if s.drops != nil && s.drops(received) {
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

// send signals the child, and records the signal if it is a request to stop.
func (s *supervisor) send(sig inbox.Signal) {
	recorded := s.sentRequest.Load().signal
	isFirstRequest := recorded == 0 && sig.Number == s.stop.sent
	// The leftovers must not get SIGTERM twice, so SIGTERM replaces the record of any other request.
	isFirstSIGTERM := recorded != unix.SIGTERM && sig.Number == unix.SIGTERM
	if (isFirstRequest || isFirstSIGTERM) && !s.child.ended {
		s.sentRequest.Store(&stopRequest{signal: sig.Number, pid: s.child.pid, group: s.child.group, at: sys.Ticks()})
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
