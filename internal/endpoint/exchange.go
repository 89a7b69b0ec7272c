package endpoint

import (
	"cmp"
	"fmt"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"
)

// closed stands for no descriptor. ppoll ignores an entry that has it.
const closed = -1

// server is a target, and what a Client remembers of it from one exchange to the next.
type server struct {
	Target
	lookup Lookup
	// hosts are the addresses of the target's host, or nil until it has been looked up. No redirect
	// that we follow can change them.
	hosts []netip.Addr
}

// exchange is one attempt to reach a server, with its redirects, on a non-blocking socket.
type exchange struct {
	Result
	server *server
	// asked is the server's target, or where the latest redirect has led.
	asked     Target
	redirects int

	// untried are the addresses that have not failed yet. socket connects to the first.
	untried   []unix.Sockaddr
	socket    int
	connected bool
	// awaited is the event that the exchange waits for. Its Fd is closed if there is none, and a retry must do.
	awaited unix.PollFd
	unsent  []byte
	reply   reply
	// firstErr is why the first address failed. The user most likely meant that address, so its error is reported.
	firstErr error
}

func newExchange(s *server) *exchange {
	e := &exchange{Result: Result{Name: s.Name}, server: s, socket: closed}
	if s.hosts == nil {
		s.hosts, e.Err = s.locate(s.lookup)
	}
	if e.Err == nil {
		e.ask(s.Target)
	}
	return e
}

// ask begins a request on a new connection.
func (e *exchange) ask(target Target) {
	e.asked = target
	e.untried = target.sockets(e.server.hosts)
	e.unsent = target.request
	e.reply = reply{}
	e.firstErr = nil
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
		e.firstErr = cmp.Or(e.firstErr, err)
	}
	e.Err = e.firstErr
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

// connect begins to connect, or learns the outcome: a repeated connect(2) tells how the first one has ended.
func (e *exchange) connect() (waiting bool) {
	switch err := unix.Connect(e.socket, e.untried[0]); err {
	case unix.EINPROGRESS: // On loopback the outcome is known already, so ask again without waiting.
	case unix.EALREADY:
		return true
	case unix.EAGAIN: // A Unix socket's queue is full, and no event tells when it has room.
		e.awaited.Fd = closed
		return true
	case nil, unix.EISCONN:
		e.connected = true
		if len(e.unsent) == 0 {
			e.finish(nil)
		}
	default:
		e.finish(nil)
		e.firstErr = cmp.Or(e.firstErr, err)
		e.untried = e.untried[1:]
		e.open()
	}
	return false
}

func (e *exchange) send() (waiting bool) {
	// MSG_NOSIGNAL is needed since the init would take a SIGPIPE for a signal from outside, and forward it.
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
		err = e.reply.take(buffer[:n])
		if err == nil && !e.reply.whole() {
			return false
		}
	}
	e.finish(err)
	followed := e.reply.redirects() && e.follow()
	if !followed && e.Err == nil {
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
