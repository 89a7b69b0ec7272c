package httpget

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Result is the answer of one Target: a Status, or why there is none.
type Result struct {
	URL    string
	Status int
	Err    error
}

// Start sends the requests, so that the servers work while the caller does something else.
// The function that it returns must be called, and waits until timeout after the start.
func Start(targets []Target, timeout time.Duration) (wait func() []Result) {
	deadline := time.Now().Add(timeout)
	exchanges := make([]*exchange, len(targets))
	for i, target := range targets {
		exchanges[i] = &exchange{Result: Result{URL: target.URL}, target: target, socket: closed}
		exchanges[i].connect()
	}
	advance(exchanges)
	return func() []Result {
		for pending := advance(exchanges); len(pending) > 0 && time.Now().Before(deadline); pending = advance(exchanges) {
			remaining := unix.NsecToTimespec(max(0, int64(time.Until(deadline))))
			_, _ = unix.Ppoll(pending, &remaining, nil) // Whatever woke us, we look again.
		}
		results := make([]Result, len(exchanges))
		for i, e := range exchanges {
			if e.socket != closed {
				e.finish(fmt.Errorf("no answer within %v", timeout))
			}
			results[i] = e.Result
		}
		return results
	}
}

// advance takes every exchange as far as it goes without waiting, and returns what they wait for.
func advance(exchanges []*exchange) (pending []unix.PollFd) {
	for _, e := range exchanges {
		for e.socket != closed {
			event, step := int16(unix.POLLIN), e.receive
			if e.unsent != "" {
				event, step = unix.POLLOUT, e.send
			}
			if waiting := step(); waiting {
				pending = append(pending, unix.PollFd{Fd: int32(e.socket), Events: event})
				break
			}
		}
	}
	return pending
}

const closed = -1

// exchange is one request on a non-blocking socket.
type exchange struct {
	Result
	// target loses its addresses as they are tried.
	target Target
	socket int
	unsent string
	reply  []byte
	// refusal is why the first address failed, which is the one that the user most likely meant.
	refusal error
}

// connect begins with the next address, or gives up if there is none.
func (e *exchange) connect() {
	for len(e.target.addresses) > 0 {
		family, address := socketAddress(e.target.addresses[0])
		e.target.addresses = e.target.addresses[1:]
		socket, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		if err == nil {
			e.socket, e.unsent = socket, e.target.request
			if err = unix.Connect(socket, address); err == nil || err == unix.EINPROGRESS {
				return
			}
			e.finish(nil)
		}
		e.refusal = cmp.Or(e.refusal, err)
	}
	e.Err = e.refusal
}

func socketAddress(at netip.AddrPort) (family int, address unix.Sockaddr) {
	if at.Addr().Is4() {
		return unix.AF_INET, &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
	}
	return unix.AF_INET6, &unix.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())}
}

// send is also where a connection that failed shows.
func (e *exchange) send() (waiting bool) {
	// The init would take a SIGPIPE for one from outside, and forward it.
	n, err := unix.SendmsgN(e.socket, []byte(e.unsent), nil, nil, unix.MSG_NOSIGNAL)
	if err == nil {
		e.unsent = e.unsent[n:]
	} else if err != unix.EAGAIN {
		e.refusal = cmp.Or(e.refusal, err)
		e.finish(nil)
		e.connect()
	}
	return err == unix.EAGAIN
}

func (e *exchange) receive() (waiting bool) {
	e.reply = slices.Grow(e.reply, 4096)
	n, err := unix.Read(e.socket, e.reply[len(e.reply):cap(e.reply)])
	switch {
	case err == unix.EAGAIN:
		return true
	case err != nil:
		e.finish(err)
	case n == 0:
		e.finish(errors.New("the connection was closed without an answer"))
	default:
		e.reply = e.reply[:len(e.reply)+n]
		if e.Status, err = parseStatus(e.reply); e.Status != 0 || err != nil {
			e.finish(err)
		}
	}
	return false
}

func (e *exchange) finish(err error) {
	_ = unix.Close(e.socket)
	e.socket, e.Err = closed, err
}
