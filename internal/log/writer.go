package log

import (
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/sys"
)

const (
	queueLength = 128
	flushLimit  = time.Second
)

var (
	queue     chan []byte // nil until Detach
	unwritten atomic.Int32
)

// Detach makes sure that a stalled standard error holds up nobody. What cannot be written at once
// is left to a goroutine, and lines that do not fit in its queue are dropped. The caller has taken
// the signals, and reserved a thread.
func Detach() {
	queue = make(chan []byte, queueLength)
	go func() {
		for line := range queue {
			if awaitRoom(); sys.IsTerminal(unix.Stderr) {
				sys.Ignoring(unix.SIGTTOU, func() { write(line) }) // Which a write from the background may raise.
			} else {
				write(line)
			}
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
	if unwritten.Load() == 0 && !sys.IsTerminal(unix.Stderr) {
		n, _ := sys.WriteNow(unix.Stderr, line)
		if line = line[n:]; len(line) == 0 {
			return
		}
	}
	unwritten.Add(1)
	select {
	case queue <- line:
		runtime.Gosched() // Let the line out ahead of what the next step prints.
	default:
		unwritten.Add(-1)
	}
}

// awaitRoom holds no thread, as a write that blocks would.
func awaitRoom() {
	for pause := time.Millisecond; sys.Stalled(unix.Stderr); pause = min(2*pause, flushLimit/4) {
		time.Sleep(pause)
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
			awaitRoom()
		default:
			return
		}
	}
}
