package reaper

import (
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"initbox/internal/signals"
)

const (
	// napLength is how long an orphan's death or a signal may go unnoticed during a storm.
	napLength = 5 * time.Millisecond
	// stormLength is how many of them, each within napLength of the last, make a storm.
	stormLength = 8
	// calmLength is how long a quiet ends it.
	calmLength = 3 * napLength
)

// pacer makes a storm of orphans or signals cheap, as a network driver does a storm of packets.
// Waking for each SIGCHLD costs far more than the reaping, so during a storm that signal is left at
// its default, which discards it, and the loop polls between naps.
//
// It also makes a storm safe. Each wake-up passes the runtime's processor to another thread, and
// when that outruns the threads' return to idleness, the runtime wants a new one.
type pacer struct {
	lastEvent time.Time
	streak    int
	// handler is the runtime's action for SIGCHLD while it is set aside.
	handler signals.Action
}

func (p *pacer) storming() bool { return p.handler != signals.Default }

// nap sleeps without giving up the processor, and then lets the other goroutines have a turn.
// It ends early when the process behind pidfd does.
func nap(pidfd int) {
	left, death := unix.NsecToTimespec(int64(napLength)), unix.PollFd{Fd: int32(pidfd), Events: unix.POLLIN}
	for errno := unix.EINTR; errno == unix.EINTR; { // The kernel counts left down.
		_, _, errno = unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&death)), 1, uintptr(unsafe.Pointer(&left)), 0, 0, 0)
	}
	runtime.Gosched()
}

// record takes the number of events since the last call. It returns true when a storm has just
// ended, since a death in its last moment was never announced.
func (p *pacer) record(events int) (calmed bool) {
	quiet := time.Since(p.lastEvent)
	if events == 0 {
		if calmed = p.storming() && quiet > calmLength; calmed {
			signals.Swap(unix.SIGCHLD, p.handler)
			p.handler = signals.Default
		}
		return calmed
	}
	if quiet > napLength {
		p.streak = 0
	}
	p.lastEvent, p.streak = time.Now(), p.streak+events
	if p.streak >= stormLength && !p.storming() {
		p.handler = signals.Swap(unix.SIGCHLD, signals.Default)
	}
	return false
}
