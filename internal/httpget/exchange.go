package httpget

import (
	"cmp"
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

const closed = -1

// exchange is one request on a non-blocking socket.
type exchange struct {
	*Result
	target        Target
	untried       []unix.Sockaddr
	socket        int
	unsent, reply []byte
	// refusal is why the first address failed, which is the one that the user most likely meant.
	refusal error
}

func (e *exchange) begin() {
	*e.Result = Result{URL: e.target.URL}
	e.untried, e.socket, e.reply, e.refusal = e.target.addresses, closed, e.reply[:0], nil
	e.connect()
}

// connect begins with the next address, or gives up if there is none.
func (e *exchange) connect() {
	for len(e.untried) > 0 {
		address, family := e.untried[0], unix.AF_INET6
		if _, ok := address.(*unix.SockaddrInet4); ok {
			family = unix.AF_INET
		}
		e.untried = e.untried[1:]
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

// advance goes on until the exchange is over or has to wait.
func (e *exchange) advance() (waiting bool) {
	for e.socket != closed && !waiting {
		if len(e.unsent) > 0 {
			waiting = e.send()
		} else {
			waiting = e.receive()
		}
	}
	return waiting
}

func (e *exchange) awaited() unix.PollFd {
	if len(e.unsent) > 0 {
		return unix.PollFd{Fd: int32(e.socket), Events: unix.POLLOUT}
	}
	return unix.PollFd{Fd: int32(e.socket), Events: unix.POLLIN}
}

// send is also where a connection that failed shows.
func (e *exchange) send() (waiting bool) {
	// The init would take a SIGPIPE for one from outside, and forward it.
	n, err := unix.SendmsgN(e.socket, e.unsent, nil, nil, unix.MSG_NOSIGNAL)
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
