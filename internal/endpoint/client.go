package endpoint

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"initbox/internal/socket"
)

// Result is the answer of one Target.
type Result struct {
	Name string
	// Status is the HTTP status of a URL's last answer. It is 0 for an address, and when Err is set.
	Status int
	Err    error
	// Redirect is the URL that gave the last answer, if a redirect was followed.
	Redirect string
	// LeftHost says that the last answer is a redirect to another host.
	LeftHost bool
	// Quote is the start of the body of an answer that fails, or of an answer that is not HTTP.
	Quote string
}

// ErrNotAsked is for the Result of a target that has not been asked.
var ErrNotAsked = errors.New("not asked yet")

// Failure says why the target does not pass, or is nil. The innermost error holds nothing that the server has sent.
func (r Result) Failure() error {
	err := r.Err
	if r.Status != 0 && !passes(r.Status) {
		err = fmt.Errorf("status %d (need 200 to 399)", r.Status)
	}
	if err != nil && r.Quote != "" {
		err = fmt.Errorf("%w: %q", err, r.Quote)
	}
	if err != nil && r.Redirect != "" {
		err = fmt.Errorf("redirected to %s: %w", r.Redirect, err)
	}
	return err
}

func passes(status int) bool { return status >= 200 && status <= 399 }

// Client asks servers. However many it asks at once, it needs no thread but the one that its caller leaves idle.
type Client struct {
	// Timeout is the time for each target, from when its host has been looked up.
	Timeout time.Duration
	Lookup  Lookup
	// Header is sent with each GET.
	Header http.Header

	// thread is held for each ordinary system call, and asking is the name of the target that holds it.
	thread sync.Mutex
	asking atomic.Pointer[string]
	// openPorts has the ports that a redirect to the name in the Host header has found open.
	openPorts sync.Map
}

// Ask asks all the targets at once, and returns a result for each. It leaves nothing running or open.
func (c *Client) Ask(targets ...Target) []Result {
	results := make([]Result, len(targets))
	var asking sync.WaitGroup
	for i, target := range targets {
		asking.Go(func() { results[i] = c.ask(target) })
	}
	asking.Wait()
	return results
}

// Asking returns the name of the target for which a system call is under way, or "". Any goroutine may call it.
// No time limit ends a wait for a socket's path or /etc/hosts on a hung mount.
func (c *Client) Asking() string {
	if name := c.asking.Load(); name != nil {
		return *name
	}
	return ""
}

func (c *Client) ask(target Target) Result {
	e := &exchange{client: c, target: target, Result: Result{Name: target.Name}}
	e.Lock()
	e.hosts, e.Err = target.locate(c.Lookup)
	e.Unlock()
	if e.Err != nil {
		return e.Result
	}
	e.deadline = time.Now().Add(c.Timeout)
	if target.url != nil {
		e.Status, e.Err = e.get()
	} else {
		e.Err = e.connect()
	}
	if errors.Is(e.Err, os.ErrDeadlineExceeded) {
		e.Err = fmt.Errorf("no answer within %v", c.Timeout)
	}
	return e.Result
}

// exchange is one attempt to reach a target, with its redirects.
type exchange struct {
	Result
	client *Client
	target Target
	// hosts are the addresses of the target's host. No redirect that we follow can change them.
	hosts    []netip.Addr
	deadline time.Time
}

// Lock takes the client's thread.
func (e *exchange) Lock() {
	e.client.thread.Lock()
	e.client.asking.Store(&e.target.Name)
}

// Unlock gives the client's thread back.
func (e *exchange) Unlock() {
	e.client.asking.Store(nil)
	e.client.thread.Unlock()
}

func (e *exchange) connect() error {
	conn, err := e.dial(e.target)
	if err != nil {
		return err
	}
	return conn.Close()
}

// dial tries each address in turn. The user most likely meant the first, so the error is that address's.
func (e *exchange) dial(target Target) (conn *socket.Conn, firstErr error) {
	for _, address := range target.sockets(e.hosts) {
		conn, err := socket.Dial(address, e.deadline, e)
		if err == nil {
			return conn, nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return nil, firstErr
}
