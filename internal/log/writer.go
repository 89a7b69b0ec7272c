package log

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/threads"
)

// queueCapacity is how many bytes of lines may wait for a stalled reader. Further lines are dropped.
const queueCapacity = 128 << 10

// detached is set before any goroutine that logs is started.
var detached bool

var queue struct {
	sync.Mutex
	lines [][]byte
	size  int
	// emptied is closed when all lines have been written. It is nil while there are none.
	emptied chan struct{}
}

// Detach leaves all writes to a goroutine, so that a stalled standard error holds up nobody. The
// caller has reserved a thread for it, and has blocked SIGPIPE and SIGTTOU, which a write may raise.
func Detach() { detached = true }

// flushGaveUp is when a Flush last ran out of time, or nil.
var flushGaveUp atomic.Pointer[time.Time]

// Flush waits for the queued lines to be written, but not for a reader that has stalled. Each layer
// flushes on the way to the exit, so a Flush that closely follows one that gave up does not wait again.
func Flush() {
	const patience = time.Second
	if gaveUp := flushGaveUp.Load(); gaveUp != nil && time.Since(*gaveUp) < patience {
		FlushBriefly()
	} else if !flush(patience) {
		flushGaveUp.Store(new(time.Now()))
	}
}

// FlushBriefly lets the queued lines out ahead of what a child is about to print.
func FlushBriefly() { flush(20 * time.Millisecond) }

func flush(limit time.Duration) (written bool) {
	queue.Lock()
	emptied := queue.emptied
	queue.Unlock()
	if emptied == nil {
		return true
	}
	select {
	case <-emptied:
		return true
	case <-time.After(limit):
		return false
	}
}

func emit(line []byte) {
	if !detached {
		write(line)
		return
	}
	enqueue(line)
	runtime.Gosched() // Most often this is enough for the line to go out at once.
}

func enqueue(line []byte) {
	queue.Lock()
	defer queue.Unlock()
	if queue.size >= queueCapacity {
		return
	}
	queue.lines = append(queue.lines, line)
	queue.size += len(line)
	if queue.emptied == nil {
		queue.emptied = make(chan struct{})
		go writeQueued()
	}
}

func writeQueued() {
	for line := dequeue(); line != nil; line = dequeue() {
		awaitRoom()
		write(line)
	}
}

// dequeue returns nil when there is no line left, and then the writer has to end.
func dequeue() []byte {
	queue.Lock()
	defer queue.Unlock()
	if len(queue.lines) == 0 {
		close(queue.emptied)
		queue.lines, queue.emptied = nil, nil
		return nil
	}
	line := queue.lines[0]
	queue.lines = queue.lines[1:]
	queue.size -= len(line)
	return line
}

// awaitRoom waits until standard error can take a write. It sleeps outside any system call, since a
// change of user has to wait for each thread that is inside one.
func awaitRoom() {
	const longestPause = 250 * time.Millisecond
	for pause := time.Millisecond; isFull(); pause = min(2*pause, longestPause) {
		time.Sleep(pause)
	}
}

func isFull() (full bool) {
	threads.ForLog(func() {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(unix.Stderr), Events: unix.POLLOUT}}, 0)
		full = ready == 0 && err == nil
	})
	return full
}

// write avoids os.Stderr, which ends the program when the reader has gone.
func write(line []byte) {
	for len(line) > 0 {
		var n int
		var err error
		threads.ForLog(func() { n, err = unix.Write(unix.Stderr, line) })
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
