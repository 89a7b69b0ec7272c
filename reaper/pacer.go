package reaper

import (
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/sys"
)

const (
	// During a storm the loop reaps after each pause. The pause begins at shortestPause, and grows
	// toward longestPause while the storm lasts.
	shortestPause, longestPause = 5 * time.Millisecond, 20 * time.Millisecond
	// fullBatch is how many zombies one pause may gather before the pause shrinks. Each holds a PID.
	fullBatch = 48
	// stormLength is how many deaths, each within shortestPause of the last, make a storm.
	stormLength = 8
	// calmLength is the time without a death that ends a storm.
	calmLength = 3 * shortestPause
)

// pacer makes a storm of orphans cheap, as a network driver does a storm of packets. Waking for each
// SIGCHLD costs far more than the reaping, so during a storm SIGCHLD is muted, and the loop reaps
// after each pause. Other signals, and the end of the command, still wake the loop at once.
type pacer struct {
	storming            bool
	lastLook, lastDeath time.Time
	streak              int
	pause               time.Duration
	// During a storm, pidfd is the command's pidfd, and alarm is a timerfd that ends each pause. 0 is none.
	pidfd, alarm int
}

func (p *pacer) nextLook() time.Time {
	if !p.storming {
		return never
	}
	return p.lastLook.Add(p.pause)
}

// record takes the number of deaths that a look has found, and decides whether there is a storm.
func (p *pacer) record(deaths int, now time.Time) {
	quiet := now.Sub(p.lastDeath)
	p.lastLook = now
	if deaths == 0 {
		p.storming = p.storming && quiet <= calmLength
		return
	}
	if quiet > shortestPause {
		p.streak = 0
	}
	switch {
	case !p.storming:
		p.pause = shortestPause
	case deaths >= fullBatch:
		p.pause = max(p.pause*3/4, shortestPause)
	default:
		p.pause = min(p.pause+time.Millisecond, longestPause)
	}
	p.lastDeath = now
	p.streak += deaths
	p.storming = p.storming || p.streak >= stormLength
}

// wakeAt returns the deadline that ends the pause, or never if the alarm ends it. The alarm is cheaper:
// a deadline is a timer of the Go runtime, which wakes two threads, twice.
func (p *pacer) wakeAt() time.Time {
	if p.alarm != 0 {
		return never
	}
	return p.nextLook()
}

// pace tells the pacer how many deaths a look has found, and sets the loop up for a storm or for calm.
func (r *Reaper) pace(c *child, deaths int) {
	p := &r.pacer
	wasStorming := p.storming
	p.record(deaths, time.Now())
	running := c != nil && !c.ended
	if p.storming != wasStorming {
		r.inbox.MuteDeaths(p.storming)
		r.mayHaveDeaths = true // A death in the last moment of a storm may never be announced.
	}
	if p.storming && !wasStorming {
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
		sys.SetAlarm(p.alarm, p.pause)
	}
}

// watchNew has the loop wake when fd is readable, and returns fd. After a failure it returns 0, and
// the loop does without.
func (r *Reaper) watchNew(fd int, err error) int {
	if err == nil && r.poller.Watch(fd, unix.EPOLLIN) != nil {
		r.drop(&fd)
	}
	return fd
}

// drop closes a descriptor that watchNew has returned, and sets it to 0.
func (r *Reaper) drop(fd *int) {
	if *fd != 0 {
		r.poller.Drop(*fd)
		*fd = 0
	}
}
