package reaper

import (
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/sys"
	"initbox/reaper/internal/inbox"
)

// never is the deadline that does not come.
var never time.Time

// wait sleeps until a signal arrives, a child dies, the poller is interrupted or the deadline passes,
// and may return sooner. It reaps the children that have died, and records the status if c, which may
// be nil, is among them. It returns the signal to forward, or the zero Signal.
func (r *Reaper) wait(c *child, deadline time.Time) inbox.Signal {
	sig := r.inbox.Next()
	if sig.Number == 0 && !r.mayHaveDeaths {
		r.poller.Wait(deadline)
		sig = r.inbox.Next()
	} else {
		r.poller.Yield()
	}
	if sig.Number == unix.SIGCHLD {
		sig = inbox.Signal{}
		r.mayHaveDeaths = true
	}
	if r.mayHaveDeaths {
		r.reap(c)
	}
	return sig
}

// reap collects the children that have died.
func (r *Reaper) reap(c *child) {
	const mostAtOnce = 1024 // A storm of deaths must not hold up signals.
	for range mostAtOnce {
		pid, how, _ := sys.Reap()
		switch {
		case pid == 0:
			r.mayHaveDeaths = false
			return
		case c != nil && pid == c.pid && !c.ended:
			c.end(how)
		default:
			r.countOrphan(pid)
		}
	}
	r.mayHaveDeaths = true
}

func (r *Reaper) countOrphan(pid int) {
	r.reaped.Add(1)
	if r.warnOfOrphans {
		log.Warnf("reaped orphan PID %d", pid)
	} else if log.Verbose() {
		log.Infof("reaped orphan PID %d", pid)
	}
}

// earliest returns the earlier of two deadlines, either of which may be never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// after returns the deadline d from now, where 0 means none.
func after(now time.Time, d time.Duration) time.Time {
	if d == 0 {
		return never
	}
	return now.Add(d)
}

func reached(deadline, now time.Time) bool { return !deadline.IsZero() && !now.Before(deadline) }

func passed(deadline time.Time) bool { return !deadline.IsZero() && reached(deadline, time.Now()) }
