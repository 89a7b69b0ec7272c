package reaper

import (
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/sys"
)

const (
	// napLength is how long an orphan's death may go unnoticed during a storm. In a lasting one that
	// grows to longestNap, as long as a nap gathers fewer than fullBatch, whose PIDs others lack.
	napLength, longestNap = 5 * time.Millisecond, 20 * time.Millisecond
	fullBatch             = 48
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
	nap                 time.Duration
	// During a storm, pidfd is the child's, and alarm ends each nap. 0 is none.
	pidfd, alarm int
}

func (p *pacer) nextLook() time.Time {
	if !p.storming {
		return never
	}
	return p.lastLook.Add(p.nap)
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
	switch {
	case !p.storming:
		p.nap = napLength
	case deaths >= fullBatch:
		p.nap = max(p.nap*3/4, napLength)
	default:
		p.nap = min(p.nap+time.Millisecond, longestNap)
	}
	p.lastDeath, p.streak = now, p.streak+deaths
	p.storming = p.storming || p.streak >= stormLength
}

// wakeAt returns the deadline that the nap needs. One of the runtime's wakes two threads, and twice.
func (p *pacer) wakeAt() time.Time {
	if p.alarm != 0 {
		return never
	}
	return p.nextLook()
}

// pace carries out what the pacer makes of a look.
func (r *Reaper) pace(c *child, deaths int) {
	p, was := &r.pacer, r.pacer.storming
	p.record(deaths, time.Now())
	running := c != nil && !c.ended
	if p.storming != was {
		r.inbox.MuteDeaths(p.storming)
		r.mayHaveDeaths = true // One in the last moment of a storm was never announced.
	}
	if p.storming && !was {
		p.alarm = r.watchNew(sys.NewAlarm())
		if running {
			p.pidfd = r.watchNew(sys.OpenProcess(c.pid))
		}
	}
	if !p.storming || !running {
		r.drop(&p.pidfd)
	}
	if !p.storming {
		r.drop(&p.alarm)
	} else if p.alarm != 0 {
		sys.SetAlarm(p.alarm, p.nap)
	}
}

// watchNew has the loop wake for a descriptor that it can do without. It returns that, or 0.
func (r *Reaper) watchNew(fd int, err error) int {
	if err == nil && r.poller.Watch(fd, unix.EPOLLIN) != nil {
		r.drop(&fd)
	}
	return fd
}

func (r *Reaper) drop(fd *int) {
	if *fd != 0 {
		r.poller.Drop(*fd)
		*fd = 0
	}
}
