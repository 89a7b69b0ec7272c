package endpoint

import (
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Result is the answer of one Target.
type Result struct {
	Name string
	// Status is the HTTP status of a URL's last answer. It is 0 for an address, and when Err is set.
	Status int
	Err    error
	// Redirect is the URL that gave the last answer, if a redirect was followed.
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

// Client asks its targets all at once, again and again.
type Client struct {
	timeout   time.Duration
	servers   []*server
	started   time.Time
	exchanges []*exchange
	// asking is the server for which a system call may be under way, or nil.
	asking atomic.Pointer[server]
}

// NewClient returns a Client that gives each target timeout to answer. It looks a name up when it
// first needs it, and again after each failure.
func NewClient(targets []Target, lookup Lookup, timeout time.Duration) *Client {
	c := &Client{timeout: timeout}
	for _, target := range targets {
		c.servers = append(c.servers, &server{Target: target, lookup: lookup})
	}
	return c
}

// Start sends the requests, so that the servers work while the caller does something else.
// Wait must follow.
func (c *Client) Start() {
	c.exchanges = nil
	for _, s := range c.servers {
		c.asking.Store(s)
		c.exchanges = append(c.exchanges, newExchange(s))
	}
	c.started = time.Now()
	c.advance()
}

// Wait returns a result for each target.
func (c *Client) Wait() (results []Result) {
	deadline := c.started.Add(c.timeout)
	pending, moved := c.advance()
	if moved { // A server was waiting for us meanwhile, so its time starts again.
		deadline = time.Now().Add(c.timeout)
	}
	for len(pending) > 0 && time.Now().Before(deadline) {
		await(pending, time.Until(deadline))
		pending, _ = c.advance()
	}
	for _, e := range c.exchanges {
		if e.socket != closed {
			e.giveUp(c.timeout)
		}
		if e.Err != nil {
			e.server.hosts = nil
		}
		results = append(results, e.Result)
	}
	return results
}

// Asking returns the name of the target that the Client is working on at this moment, or "". Any
// goroutine may call it. No time limit ends a wait for a socket's path or /etc/hosts on a hung mount.
func (c *Client) Asking() string {
	if s := c.asking.Load(); s != nil {
		return s.Name
	}
	return ""
}

// advance takes every exchange as far as it goes without waiting. It returns what the unfinished
// exchanges wait for, and whether any of them has got further.
func (c *Client) advance() (pending []unix.PollFd, moved bool) {
	defer c.asking.Store(nil)
	for _, e := range c.exchanges {
		c.asking.Store(e.server)
		steps := e.advance()
		if e.socket != closed {
			pending = append(pending, e.awaited)
			moved = moved || steps > 0
		}
	}
	return pending, moved
}

// await sleeps until a socket is ready, or for longest. It wakes sooner for an exchange that has no event to wait for.
func await(pending []unix.PollFd, longest time.Duration) {
	const retryPause = 10 * time.Millisecond
	for _, awaited := range pending {
		if awaited.Fd == closed {
			longest = min(longest, retryPause)
		}
	}
	remaining := unix.NsecToTimespec(max(0, int64(longest)))
	_, _ = unix.Ppoll(pending, &remaining, nil) // Whatever woke us, we look again.
}
