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
		r.poller.Wait(earliest(deadline, r.pacer.wakeAt()))
		sig = r.inbox.Next()
		r.mayHaveDeaths = r.pacer.storming
	} else {
		r.poller.Yield()
	}
	if sig.Number == unix.SIGCHLD {
		sig = inbox.Signal{}
		r.mayHaveDeaths = true
	}
	// A flood of signals keeps us from sleeping, and must not keep us from reaping.
	if r.mayHaveDeaths || passed(r.pacer.nextLook()) {
		deaths := r.reap(c)
		r.pace(c, deaths)
	}
	return sig
}

// reap collects the children that have died, and returns how many they were.
func (r *Reaper) reap(c *child) (count int) {
	const mostAtOnce = 1024 // A storm of deaths must not hold up signals.
	for ; count < mostAtOnce; count++ {
		pid, how, _ := sys.Reap()
		switch {
		case pid == 0:
			r.mayHaveDeaths = false
			return count
		case c != nil && pid == c.pid && !c.ended:
			c.end(how)
		default:
			r.countOrphan(pid)
		}
	}
	r.mayHaveDeaths = true
	return count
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
