package endpoint

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// Result is the answer of one Target.
type Result struct {
	Name string
	// Status is that of a URL's last answer. It is 0 for an address, and beside an Err.
	Status int
	Err    error
	// Redirect is the URL that gave the last answer, if that is not the target's own.
	Redirect string
}

// Failure says why the target does not pass, or is nil.
func (r Result) Failure() error {
	err := r.Err
	if r.Status != 0 && (r.Status < 200 || r.Status > 399) {
		err = fmt.Errorf("status %d (need 200 to 399)", r.Status)
	}
	if err != nil && r.Redirect != "" {
		return fmt.Errorf("redirected to %s: %w", r.Redirect, err)
	}
	return err
}

// Try asks a target once, and returns why it does not pass. It blocks for timeout at most, after
// lookup has returned.
func Try(target Target, lookup Lookup, timeout time.Duration) error {
	client := NewClient([]Target{target}, lookup, timeout)
	client.Start()
	return client.Wait()[0].Failure()
}

// Client asks its targets all at once, again and again. While they answer it allocates nothing.
type Client struct {
	timeout   time.Duration
	started   time.Time
	exchanges []exchange
	results   []Result
	pending   []unix.PollFd
}

// NewClient returns a Client that gives each target timeout to answer. It looks a name up when it
// first needs it, and again after each failure.
func NewClient(targets []Target, lookup Lookup, timeout time.Duration) *Client {
	c := &Client{timeout: timeout, results: make([]Result, len(targets))}
	for i, target := range targets {
		c.exchanges = append(c.exchanges, exchange{Result: &c.results[i], lookup: lookup, route: []hop{{Target: target}}})
	}
	return c
}

// Start sends the requests, so that the servers work while the caller does something else.
// Wait must follow.
func (c *Client) Start() {
	for i := range c.exchanges {
		c.exchanges[i].begin()
	}
	c.started = time.Now()
	c.advance()
}

// Wait returns the results, which last until the next Start.
func (c *Client) Wait() []Result {
	deadline := c.started.Add(c.timeout)
	if c.advance() { // Then a server was waiting for us, which is not its fault.
		deadline = time.Now().Add(c.timeout)
	}
	for ; len(c.pending) > 0 && time.Now().Before(deadline); c.advance() {
		c.sleep(time.Until(deadline))
	}
	for i := range c.exchanges {
		if e := &c.exchanges[i]; e.socket != closed {
			e.giveUp(c.timeout)
		}
	}
	return c.results
}

// advance takes every exchange as far as it goes without waiting, and notes what they wait for.
// It reports whether one that is not over has got any further.
func (c *Client) advance() (moved bool) {
	c.pending = c.pending[:0]
	for i := range c.exchanges {
		e := &c.exchanges[i]
		if steps := e.advance(); e.socket != closed {
			c.pending, moved = append(c.pending, e.awaited), moved || steps > 0
		}
	}
	return moved
}

func (c *Client) sleep(longest time.Duration) {
	const retryPause = 10 * time.Millisecond
	for _, awaited := range c.pending {
		if awaited.Fd == closed {
			longest = min(longest, retryPause)
		}
	}
	remaining := unix.NsecToTimespec(max(0, int64(longest)))
	_, _ = unix.Ppoll(c.pending, &remaining, nil) // Whatever woke us, we look again.
}
