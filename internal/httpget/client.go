package httpget

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// Result is the answer of one Target: a Status, or why there is none.
type Result struct {
	URL    string
	Status int
	Err    error
}

// Client asks its targets all at once, again and again. While they answer it allocates nothing.
type Client struct {
	timeout   time.Duration
	deadline  time.Time
	exchanges []exchange
	results   []Result
	pending   []unix.PollFd
}

// NewClient returns a Client that gives each target timeout to answer.
func NewClient(targets []Target, timeout time.Duration) *Client {
	c := &Client{timeout: timeout, results: make([]Result, len(targets))}
	for i, target := range targets {
		c.exchanges = append(c.exchanges, exchange{Result: &c.results[i], target: target})
	}
	return c
}

// Start sends the requests, so that the servers work while the caller does something else.
// Wait must follow.
func (c *Client) Start() {
	c.deadline = time.Now().Add(c.timeout)
	for i := range c.exchanges {
		c.exchanges[i].begin()
	}
	c.advance()
}

// Wait returns the results, which last until the next Start.
func (c *Client) Wait() []Result {
	for c.advance(); len(c.pending) > 0 && time.Now().Before(c.deadline); c.advance() {
		remaining := unix.NsecToTimespec(max(0, int64(time.Until(c.deadline))))
		_, _ = unix.Ppoll(c.pending, &remaining, nil) // Whatever woke us, we look again.
	}
	for i := range c.exchanges {
		if e := &c.exchanges[i]; e.socket != closed {
			e.finish(fmt.Errorf("no answer within %v", c.timeout))
		}
	}
	return c.results
}

// advance takes every exchange as far as it goes without waiting, and notes what they wait for.
func (c *Client) advance() {
	c.pending = c.pending[:0]
	for i := range c.exchanges {
		if e := &c.exchanges[i]; e.advance() {
			c.pending = append(c.pending, e.awaited())
		}
	}
}
