package reaper

import (
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/signals"
)

const (
	// pollInterval is how long a death may go unnoticed during a storm.
	pollInterval = 3 * time.Millisecond
	// stormLength is how many deaths, each within pollInterval of the last, make a storm.
	stormLength = 8
)

// pacer makes a storm of orphans cheap, as a network driver does a storm of packets. Waking for
// each SIGCHLD costs far more than the reaping, so during a storm that signal is left at its
// default, which discards it, and the loop polls instead. The first quiet interval ends that.
type pacer struct {
	lastDeath time.Time
	streak    int
	// handler is the runtime's action for SIGCHLD while it is set aside.
	handler signals.Action
}

func (p *pacer) polling() bool { return p.handler != signals.Default }

func (p *pacer) nextPoll() time.Time { return p.lastDeath.Add(pollInterval) }

// update takes the number of children just reaped. It returns true when it stops the polling,
// since a death just before that was never announced.
func (p *pacer) update(reaped int) (stopped bool) {
	quiet := passed(p.nextPoll())
	if reaped == 0 {
		return quiet && p.stop()
	}
	if quiet {
		p.streak = 0
	}
	p.streak += reaped
	p.lastDeath = time.Now()
	if p.streak >= stormLength && !p.polling() {
		p.handler = signals.Swap(unix.SIGCHLD, signals.Default)
	}
	return false
}

func (p *pacer) stop() (wasPolling bool) {
	if !p.polling() {
		return false
	}
	signals.Swap(unix.SIGCHLD, p.handler)
	p.handler = signals.Default
	return true
}
