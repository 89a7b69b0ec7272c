package endpoint

import (
	"cmp"
	"fmt"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"
)

const closed = -1

// exchange is the asking of one target, on a non-blocking socket.
type exchange struct {
	*Result
	lookup Lookup
	// hosts are the addresses of the target's host, which no redirect that we follow can change.
	hosts []netip.Addr
	// route is the target, and then where it last redirected to. hop is our place in it.
	route []hop
	hop   int

	// untried begins with the address that socket is for.
	untried   []unix.Sockaddr
	socket    int
	connected bool
	// awaited has no descriptor when only time can help.
	awaited unix.PollFd
	unsent  []byte
	reply   reply
	// refusal is why the first address failed, which is the one that the user most likely meant.
	refusal error
}

func (e *exchange) begin() {
	first, failed := &e.route[0], e.Err != nil
	*e.Result, e.hop, e.socket = Result{Name: first.Name}, 0, closed
	if first.addresses == nil || failed {
		if e.hosts, e.Err = first.locate(e.lookup); e.Err != nil {
			return
		}
		first.addresses, e.route = first.sockets(e.hosts), e.route[:1]
	}
	e.ask()
}

// ask begins with the present hop.
func (e *exchange) ask() {
	e.untried, e.unsent, e.refusal = e.route[e.hop].addresses, e.route[e.hop].request, nil
	e.reply.reset()
	e.open()
}

// open makes a socket for the next address, or gives up if there is none.
func (e *exchange) open() {
	for ; len(e.untried) > 0; e.untried = e.untried[1:] {
		socket, err := unix.Socket(familyOf(e.untried[0]), unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		if err == nil {
			e.socket, e.connected = socket, false
			return
		}
		e.refusal = cmp.Or(e.refusal, err)
	}
	e.Err = e.refusal
}

// advance goes on until the exchange is over or has to wait, and returns how many steps it took.
func (e *exchange) advance() (steps int) {
	for ; e.socket != closed; steps++ {
		step, events := (*exchange).receive, int16(unix.POLLIN)
		if !e.connected {
			step, events = (*exchange).connect, unix.POLLOUT
		} else if len(e.unsent) > 0 {
			step, events = (*exchange).send, unix.POLLOUT
		}
		e.awaited = unix.PollFd{Fd: int32(e.socket), Events: events}
		if waiting := step(e); waiting {
			break
		}
	}
	return steps
}

// connect is called again and again, as the kernel then tells how the first call has ended.
func (e *exchange) connect() (waiting bool) {
	switch err := unix.Connect(e.socket, e.untried[0]); err {
	case unix.EINPROGRESS: // On loopback it is over already.
	case unix.EALREADY:
		return true
	case unix.EAGAIN: // A Unix socket's queue is full, and no event tells when it has room.
		e.awaited.Fd = closed
		return true
	case nil, unix.EISCONN:
		if e.connected = true; len(e.unsent) == 0 {
			e.finish(nil)
		}
	default:
		e.finish(nil)
		e.refusal, e.untried = cmp.Or(e.refusal, err), e.untried[1:]
		e.open()
	}
	return false
}

func (e *exchange) send() (waiting bool) {
	// The init would take a SIGPIPE for one from outside, and forward it.
	n, err := unix.SendmsgN(e.socket, e.unsent, nil, nil, unix.MSG_NOSIGNAL)
	if err == nil {
		e.unsent = e.unsent[n:]
	} else if err != unix.EAGAIN {
		e.finish(err)
	}
	return err == unix.EAGAIN
}

func (e *exchange) receive() (waiting bool) {
	var buffer [2048]byte
	n, err := unix.Read(e.socket, buffer[:])
	switch {
	case err == unix.EAGAIN:
		return true
	case err == nil && n == 0:
		err = e.reply.end()
	case err == nil:
		if err = e.reply.take(buffer[:n]); err == nil && !e.reply.whole() {
			return false
		}
	}
	if e.finish(err); e.reply.redirects() && e.follow() {
		e.Err, e.Redirect = nil, e.route[e.hop].Name // What became of a redirect's body does not matter.
		e.ask()
	} else if e.Err == nil {
		e.Status = e.reply.status
	}
	return false
}

func (e *exchange) giveUp(timeout time.Duration) {
	if e.reply.status != 0 {
		e.finish(fmt.Errorf("status %d, but the answer did not end within %v", e.reply.status, timeout))
	} else {
		e.finish(fmt.Errorf("no answer within %v", timeout))
	}
}

func (e *exchange) finish(err error) {
	_ = unix.Close(e.socket)
	e.socket, e.Err = closed, err
}
