package loop

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/self"
	"initbox/internal/signals"
	"initbox/internal/text"
	"initbox/reaper/internal/deadline"
	"initbox/reaper/internal/inbox"
)

// suspendDelay lets a SIGCONT that is close behind a SIGTSTP arrive before we stop ourselves.
const suspendDelay = 10 * time.Millisecond

// Supervisor forwards signals to one child, and sees its stop through.
type Supervisor struct {
	Loop  *Loop
	Child *Child
	Stop  Stop
	// Drops, if set, picks signals that are not to be forwarded.
	Drops func(syscall.Signal) bool
	// SuspendsWith, if set, makes this process stop too after SIGTSTP, SIGTTIN or SIGTTOU. It returns the
	// signal to stop with.
	SuspendsWith func(syscall.Signal) syscall.Signal
	// DropPagesAt is when this process is to drop the pages that its start has needed.
	DropPagesAt time.Time

	// This process is to stop with suspendOn at suspendAt.
	suspendOn syscall.Signal
	suspendAt time.Time
}

// UnlessBrief is DropPagesAt for a child that may end at once, after which all the pages would be needed again.
func UnlessBrief() time.Time { return time.Now().Add(10 * time.Millisecond) }

// WaitAndForward waits for one event, until a deadline at the latest, and sends the child the signals
// that are due. It returns the signal that has arrived, or 0.
func (s *Supervisor) WaitAndForward(until time.Time) syscall.Signal {
	sig := s.nextSignal(until)
	now := time.Now()
	if sig.Number != 0 {
		s.receive(sig, now)
	} else if deadline.Reached(s.suspendAt, now) {
		if suspended := s.Loop.inbox.Suspend(s.suspendOn); suspended {
			s.suspendAt = deadline.Never
		}
	}
	if due := s.Stop.due(now); due != 0 && !s.Child.Ended {
		if due == unix.SIGKILL {
			s.warnOfKill(now)
		}
		s.send(inbox.Signal{Number: due})
	}
	return sig.Number
}

func (s *Supervisor) nextSignal(until time.Time) inbox.Signal {
	if early := s.Loop.earlySignals; len(early) > 0 {
		s.Loop.earlySignals = early[1:]
		return early[0]
	}
	if deadline.Passed(s.DropPagesAt) {
		s.DropPagesAt = deadline.Never
		self.DropPages()
	}
	for _, own := range []time.Time{s.Stop.next(), s.suspendAt, s.DropPagesAt} {
		until = deadline.Earliest(until, own)
	}
	return s.Loop.Wait(until)
}

// Trip is the init's own request to stop. SIGKILL follows after the longer of the stop's timeout and grace.
func (s *Supervisor) Trip(grace time.Duration) {
	s.send(inbox.Signal{Number: s.Stop.trip(time.Now(), grace)})
	s.send(inbox.Signal{Number: unix.SIGCONT})
}

func (s *Supervisor) receive(sig inbox.Signal, now time.Time) {
	received := sig.Number
	if received == unix.SIGCONT {
		s.suspendAt = deadline.Never
	} else if s.SuspendsWith != nil && stopsJobs(received) {
		s.suspendOn, s.suspendAt = s.SuspendsWith(received), now.Add(suspendDelay)
	}
	sig.Number = s.Stop.receive(received, now)
	if s.Drops != nil && s.Drops(received) {
		sig.Number = 0
	}
	switch {
	case sig.Number != 0:
		s.send(sig)
	case !log.Verbose():
	case s.Stop.IsRequest(received) && !s.Stop.releaseAt.IsZero():
		log.Infof("holding %s back for %v", signals.Name(received), s.Stop.Delay)
	default:
		log.Infof("dropping %s", signals.Name(received))
	}
}

// send signals the child, and records the signal if it is a request to stop.
func (s *Supervisor) send(sig inbox.Signal) {
	recorded := s.Child.Request().Signal
	isFirstRequest := recorded == 0 && sig.Number == s.Stop.sent
	// The leftovers must not get SIGTERM twice, so SIGTERM replaces the record of any other request.
	isFirstSIGTERM := recorded != unix.SIGTERM && sig.Number == unix.SIGTERM
	if (isFirstRequest || isFirstSIGTERM) && !s.Child.Ended {
		s.Loop.NoteRequest(s.Child, sig.Number)
	}
	s.Child.send(sig)
}

func (s *Supervisor) warnOfKill(now time.Time) {
	request, whom := "the request to stop", "it"
	if s.Stop.sent != 0 {
		request = signals.Name(s.Stop.sent)
	}
	if s.Child.SignalsGroup {
		whom = "it and its process group"
	}
	log.Warnf("%s (PID %d) did not stop within %v of %s; sending SIGKILL to %s",
		s.Child.Name, s.Child.PID, text.Roughly(now.Sub(s.Stop.sentAt)), request, whom)
}

func stopsJobs(sig syscall.Signal) bool {
	return sig == unix.SIGTSTP || sig == unix.SIGTTIN || sig == unix.SIGTTOU
}
