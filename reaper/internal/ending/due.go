package ending

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// flushTime delays the SIGTERM of a filter such as >(tee log). A filter ends by itself once its
	// writers have ended, and would otherwise lose the workload's last lines.
	flushTime = 500 * time.Millisecond
	// settleTime delays the SIGTERM of a process that is running, and may be about to become a filter.
	settleTime = 100 * time.Millisecond
)

// situation holds all that decides which signal is due to a process that is being ended.
type situation struct {
	// elapsed is the part of grace that has gone.
	elapsed, grace time.Duration
	// termToKill is how much of grace must be left when the process gets SIGTERM.
	termToKill time.Duration
	// asked is the request to stop that the process has had, or 0.
	asked syscall.Signal
	// awaited says that the process, or one above it, may be acting on SIGTERM and has no time limit.
	awaited bool
	// parentLives says that the parent is still being ended, and may need this process to shut down.
	parentLives bool
	// cleanup marks a process that its parent started after being asked to stop, such as the rm in a trap.
	cleanup bool
	// partlyAsked marks the stand-in for a tree that cannot be seen, when some of that tree has had SIGTERM.
	partlyAsked bool
	// running says that the process is not asleep, and filter that it reads what another process writes.
	running, filter bool
	// filtersAwaited says that the process passes on the output of an awaited process, or did a moment ago.
	filtersAwaited bool
}

// due returns SIGTERM, SIGKILL or 0.
func (s situation) due() syscall.Signal {
	var notBefore time.Duration
	switch {
	case s.elapsed >= s.grace && !s.awaited:
		return unix.SIGKILL
	case s.asked == unix.SIGTERM, s.cleanup && s.parentLives, s.filtersAwaited:
		return 0
	case s.parentLives, s.asked != 0, s.partlyAsked:
		notBefore = s.grace
	case s.filter:
		notBefore = flushTime
	case s.running:
		notBefore = settleTime
	}
	if s.elapsed < min(notBefore, s.grace-s.termToKill) {
		return 0
	}
	return unix.SIGTERM
}
