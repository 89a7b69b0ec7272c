package volume

import (
	"runtime"
	"sync"
	"sync/atomic"

	"initbox/internal/threads"
)

const (
	// More than this many only wait for the file system's journal.
	largestCrew = 4
	// A smaller tree is done before more threads would have paid for themselves.
	largeTree = 2000
)

// crew spreads a large walk over several processors. That makes up for looking at each file before
// changing it, which chown -R does not do. It starts as the caller's goroutine alone.
type crew struct {
	// idle holds a token for each goroutine that could be at work and is not.
	idle    chan struct{}
	entries atomic.Int64
	// processors is how many the runtime had before the crew grew, or 0.
	processors int
}

func newCrew() *crew { return &crew{idle: make(chan struct{}, largestCrew)} }

// expect tells of more entries, and enlarges the crew when they first make a large tree.
func (c *crew) expect(entries int) {
	size := min(runtime.NumCPU(), largestCrew)
	if total := c.entries.Add(int64(entries)); total < largeTree || total-int64(entries) >= largeTree || size == 1 {
		return
	}
	// The runtime aborts if it cannot have a thread, and replaces each that is slow in a call.
	if room, err := threads.TryTasks(3 * size); err != nil || room < 3*size {
		return
	}
	c.processors = runtime.GOMAXPROCS(size)
	for range size - 1 {
		c.idle <- struct{}{}
	}
}

func (c *crew) disband() {
	if c.processors > 0 {
		runtime.GOMAXPROCS(c.processors)
	}
}

// each calls do for 0 to n-1, with the help of whoever is idle, and returns when all is done.
func (c *crew) each(n int, do func(i int)) {
	var next atomic.Int64
	var helpers sync.WaitGroup
	take := func() int { return int(next.Add(1)) - 1 }
	var work func()
	work = func() {
		for i := take(); i < n; i = take() {
			if i < n-1 && c.claim() {
				helpers.Go(func() {
					work()
					c.idle <- struct{}{}
				})
			}
			do(i)
		}
	}
	work()
	c.idle <- struct{}{} // While we wait, another may help those that we wait for.
	helpers.Wait()
	<-c.idle
}

func (c *crew) claim() bool {
	select {
	case <-c.idle:
		return true
	default:
		return false
	}
}
