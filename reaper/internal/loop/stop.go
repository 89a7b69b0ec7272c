package loop

import (
	"cmp"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/reaper/internal/deadline"
)

// hookPatience is how long a hook has to act on a stop signal that was meant for the workload.
const hookPatience = time.Second

// Stop is the one definition of a stop, for the workload, a hook and wrap's script. It makes no
// system call: each method says which signal the child is to get, or 0.
type Stop struct {
	// Signal asks to stop as SIGTERM does, unless it is 0. So do SIGINT and SIGQUIT if Interrupts is
	// set: those two mean other things to many a server, but not to a script.
	Signal     syscall.Signal
	Interrupts bool
	Rewrites   map[syscall.Signal]syscall.Signal
	// Delay holds the first request back. Timeout, unless it is 0, is the time from sending it to SIGKILL.
	Delay, Timeout time.Duration

	// Requested is the first request, and sent what the child got for it at sentAt.
	Requested, sent syscall.Signal
	sentAt          time.Time
	// held goes out at releaseAt, and SIGKILL at killAt.
	held              syscall.Signal
	releaseAt, killAt time.Time
	// ownRequest says that the watchdog has asked, and nobody else yet.
	ownRequest bool
}

// IsInterrupt reports whether sig is one of the three signals that ask a script to stop.
func IsInterrupt(sig syscall.Signal) bool {
	return sig == unix.SIGTERM || sig == unix.SIGINT || sig == unix.SIGQUIT
}

// Rewrite returns what is forwarded for sig.
func (s *Stop) Rewrite(sig syscall.Signal) syscall.Signal {
	if other, ok := s.Rewrites[sig]; ok {
		return other
	}
	return sig
}

// IsRequest reports whether sig asks to stop, as it comes or as it is forwarded.
func (s *Stop) IsRequest(sig syscall.Signal) bool {
	asks := func(sig syscall.Signal) bool {
		return sig == unix.SIGTERM || sig == s.Signal || s.Interrupts && IsInterrupt(sig)
	}
	return s.Rewrite(sig) != 0 && (asks(sig) || asks(s.Rewrite(sig)))
}

// receive takes a signal from outside.
func (s *Stop) receive(sig syscall.Signal, now time.Time) syscall.Signal {
	forward := s.Rewrite(sig)
	first := s.Requested == 0
	if !s.IsRequest(sig) {
		return forward
	}
	repeatsOurs := s.ownRequest && forward == s.sent
	s.Requested = cmp.Or(s.Requested, sig)
	s.ownRequest = false
	s.held, s.releaseAt = 0, deadline.Never
	switch {
	case repeatsOurs: // Many programs take a second request as an order to abort.
		return 0
	case first && s.Delay > 0:
		s.held, s.releaseAt = forward, now.Add(s.Delay)
		return 0
	case first && s.Interrupts && !IsInterrupt(forward): // A shell ignores httpd's SIGWINCH.
		s.held, s.releaseAt = unix.SIGTERM, now.Add(hookPatience)
	}
	return s.send(forward, now, s.Timeout)
}

// trip is the watchdog's request. SIGKILL follows after the longer of the timeout and grace.
func (s *Stop) trip(now time.Time, grace time.Duration) syscall.Signal {
	if s.Requested != 0 {
		return 0
	}
	s.Requested = cmp.Or(s.Signal, unix.SIGTERM)
	s.ownRequest = true
	return s.send(s.Rewrite(s.Requested), now, max(s.Timeout, grace, time.Nanosecond))
}

// due returns what time alone has made due.
func (s *Stop) due(now time.Time) syscall.Signal {
	switch {
	case deadline.Reached(s.killAt, now):
		s.killAt, s.releaseAt = deadline.Never, deadline.Never
		return unix.SIGKILL
	case deadline.Reached(s.releaseAt, now):
		s.releaseAt = deadline.Never
		return s.send(s.held, now, s.Timeout)
	}
	return 0
}

func (s *Stop) next() time.Time { return deadline.Earliest(s.releaseAt, s.killAt) }

func (s *Stop) send(sig syscall.Signal, now time.Time, timeout time.Duration) syscall.Signal {
	if s.sentAt.IsZero() {
		s.sent, s.sentAt = sig, now
		s.killAt = deadline.After(now, timeout)
	}
	return sig
}

// LeftoverGrace returns the time that leftovers get from now. After a request, a worker that
// outlives its master keeps what is left of the timeout.
func (s *Stop) LeftoverGrace(now time.Time, grace time.Duration) time.Duration {
	if s.Requested == 0 {
		return grace
	}
	return max(grace, cmp.Or(s.sentAt, now).Add(s.Timeout).Sub(now))
}
