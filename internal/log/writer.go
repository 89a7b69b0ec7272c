package log

import (
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/signals"
)

const (
	queueLength = 128
	flushLimit  = time.Second
)

var (
	queue     chan []byte // nil until Detach
	unwritten atomic.Int32
)

// Detach hands all later writes to a goroutine, so that a stalled standard error holds up nobody.
// Lines that do not fit in its queue are dropped. It needs a thread, which the caller reserves.
func Detach() {
	queue = make(chan []byte, queueLength)
	go func() {
		for line := range queue {
			signals.Quietly(func() { write(line) })
			unwritten.Add(-1)
		}
	}()
}

// Flush waits for the queued lines to be written, but not for a reader that has stalled.
func Flush() {
	for start := time.Now(); unwritten.Load() > 0 && time.Since(start) < flushLimit; {
		time.Sleep(time.Millisecond)
	}
}

func emit(line []byte) {
	if queue == nil {
		write(line)
		return
	}
	unwritten.Add(1)
	select {
	case queue <- line:
		runtime.Gosched() // Let the line out ahead of what the next step prints.
	default:
		unwritten.Add(-1)
	}
}

// write avoids os.Stderr, which ends the program when the reader has gone.
func write(line []byte) {
	for len(line) > 0 {
		n, err := unix.Write(unix.Stderr, line)
		switch err {
		case nil:
			line = line[n:]
		case unix.EINTR:
		case unix.EAGAIN: // The workload made the stream that we share non-blocking.
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(unix.Stderr), Events: unix.POLLOUT}}, -1)
		default:
			return
		}
	}
}
