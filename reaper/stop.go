package reaper

import (
	"cmp"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// hookPatience is how long a hook has to act on a stop signal that was meant for the workload.
const hookPatience = time.Second

// stop is the one definition of a stop, for the workload, a hook and wrap's script. It makes no
// system call: each method says which signal the child is to get, or 0.
type stop struct {
	// signal asks to stop as SIGTERM does, unless it is 0. So do SIGINT and SIGQUIT if interrupts is
	// set: those two mean other things to many a server, but not to a script.
	signal     syscall.Signal
	interrupts bool
	rewrites   map[syscall.Signal]syscall.Signal
	// delay holds the first request back. timeout, unless it is 0, is the time from sending it to SIGKILL.
	delay, timeout time.Duration

	// requested is the first request, and sent what the child got for it at sentAt.
	requested, sent syscall.Signal
	sentAt          time.Time
	// held goes out at releaseAt, and SIGKILL at killAt.
	held              syscall.Signal
	releaseAt, killAt time.Time
	// ownRequest says that the watchdog has asked, and nobody else yet.
	ownRequest bool
}

func isInterrupt(sig syscall.Signal) bool {
	return sig == unix.SIGTERM || sig == unix.SIGINT || sig == unix.SIGQUIT
}

func (s *stop) rewrite(sig syscall.Signal) syscall.Signal {
	if other, ok := s.rewrites[sig]; ok {
		return other
	}
	return sig
}

// isRequest reports whether sig asks to stop, as it comes or as it is forwarded.
func (s *stop) isRequest(sig syscall.Signal) bool {
	asks := func(sig syscall.Signal) bool {
		return sig == unix.SIGTERM || sig == s.signal || s.interrupts && isInterrupt(sig)
	}
	return s.rewrite(sig) != 0 && (asks(sig) || asks(s.rewrite(sig)))
}

// receive takes a signal from outside.
func (s *stop) receive(sig syscall.Signal, now time.Time) syscall.Signal {
	forward := s.rewrite(sig)
	first := s.requested == 0
	if !s.isRequest(sig) {
		return forward
	}
	repeatsOurs := s.ownRequest && forward == s.sent
	s.requested = cmp.Or(s.requested, sig)
	s.ownRequest = false
	s.held, s.releaseAt = 0, never
	switch {
	case repeatsOurs: // Many programs take a second request as an order to abort.
		return 0
	case first && s.delay > 0:
		s.held, s.releaseAt = forward, now.Add(s.delay)
		return 0
	case first && s.interrupts && !isInterrupt(forward): // A shell ignores httpd's SIGWINCH.
		s.held, s.releaseAt = unix.SIGTERM, now.Add(hookPatience)
	}
	return s.send(forward, now, s.timeout)
}

// trip is the watchdog's request. SIGKILL follows after the longer of the timeout and grace.
func (s *stop) trip(now time.Time, grace time.Duration) syscall.Signal {
	if s.requested != 0 {
		return 0
	}
	s.requested = cmp.Or(s.signal, unix.SIGTERM)
	s.ownRequest = true
	return s.send(s.rewrite(s.requested), now, max(s.timeout, grace, time.Nanosecond))
}

// due returns what time alone has made due.
func (s *stop) due(now time.Time) syscall.Signal {
	switch {
	case reached(s.killAt, now):
		s.killAt, s.releaseAt = never, never
		return unix.SIGKILL
	case reached(s.releaseAt, now):
		s.releaseAt = never
		return s.send(s.held, now, s.timeout)
	}
	return 0
}

func (s *stop) next() time.Time { return earliest(s.releaseAt, s.killAt) }

func (s *stop) send(sig syscall.Signal, now time.Time, timeout time.Duration) syscall.Signal {
	if s.sentAt.IsZero() {
		s.sent, s.sentAt = sig, now
		s.killAt = after(now, timeout)
	}
	return sig
}

// leftoverGrace returns the time that leftovers get from now. After a request, a worker that
// outlives its master keeps what is left of the timeout.
func (s *stop) leftoverGrace(now time.Time, grace time.Duration) time.Duration {
	if s.requested == 0 {
		return grace
	}
	return max(grace, cmp.Or(s.sentAt, now).Add(s.timeout).Sub(now))
}
