package reaper

import (
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/raw"
)

const (
	// napLength is how long an orphan's death may go unnoticed during a storm.
	napLength = 5 * time.Millisecond
	// stormLength is how many deaths, each within napLength of the last, make a storm.
	stormLength = 8
	// calmLength is how long a quiet ends it.
	calmLength = 3 * napLength
)

// pacer makes a storm of orphans cheap, as a network driver does a storm of packets. Waking for each
// SIGCHLD costs far more than the reaping, so during a storm that signal is muted, and the loop looks
// after each nap. Other signals, and the end of the child, still wake it at once.
type pacer struct {
	storming            bool
	lastLook, lastDeath time.Time
	streak              int
	// pidfd, unless it is 0, is the child's during a storm.
	pidfd int
}

func (p *pacer) nextLook() time.Time {
	if !p.storming {
		return never
	}
	return p.lastLook.Add(napLength)
}

// record takes the number of deaths that a look has found, and decides whether there is a storm.
func (p *pacer) record(deaths int, now time.Time) {
	quiet := now.Sub(p.lastDeath)
	if p.lastLook = now; deaths == 0 {
		p.storming = p.storming && quiet <= calmLength
		return
	}
	if quiet > napLength {
		p.streak = 0
	}
	p.lastDeath, p.streak = now, p.streak+deaths
	p.storming = p.storming || p.streak >= stormLength
}

// pace carries out what the pacer makes of a look.
func (r *Reaper) pace(c *child, deaths int) {
	p, was := &r.pacer, r.pacer.storming
	p.record(deaths, time.Now())
	running := c != nil && !c.ended
	if p.pidfd != 0 && (!p.storming || !running) {
		r.poller.Drop(p.pidfd)
		p.pidfd = 0
	}
	if p.storming == was {
		return
	}
	raw.MuteDeaths(p.storming)
	r.mayHaveDeaths = true // One in the last moment of a storm was never announced.
	if p.storming && running {
		if p.pidfd, _ = raw.OpenProcess(c.pid); p.pidfd != 0 {
			_ = r.poller.Watch(p.pidfd, unix.EPOLLIN|unix.EPOLLONESHOT) // Without it, we notice after the nap.
		}
	}
}
