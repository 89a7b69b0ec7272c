package httpd

import (
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/sys"
)

type state int

const (
	receiving state = iota
	sending
	// lingering waits for the client to close first. Closing a socket with unread input resets the
	// connection, which can take the reply with it.
	lingering
)

type connection struct {
	state    state
	socket   int
	deadline time.Time
	request  request
	// unsent is what is left of the reply's head and body.
	unsent [][]byte
}

// advance reads at most once and never waits to write, so that no client keeps the others waiting.
func (s *Server) advance(c *connection) {
	if c.state == sending {
		s.send(c)
		return
	}
	var input [4 << 10]byte
	n, err := sys.Read(c.socket, input[:])
	switch {
	case err == unix.EAGAIN:
	case n == 0:
		s.drop(c)
	case c.state == receiving:
		if status := c.request.feed(input[:n]); status != 0 {
			s.answer(c, status)
		}
	}
}

func (s *Server) answer(c *connection, status Status) {
	var reply Reply
	if status == StatusOK {
		reply = s.handler(c.request.path())
	} else {
		reply = refusal(status)
	}
	c.unsent = [][]byte{reply.head()}
	if c.request.wantsBody() {
		c.unsent = append(c.unsent, reply.Body)
	}
	s.send(c)
}

// send writes as much of the reply as the socket takes at once.
func (s *Server) send(c *connection) {
	for len(c.unsent) > 0 {
		// A home-made probe may read only once, so a small reply has to come in one piece.
		n, err := sys.Send(c.socket, c.unsent[0], len(c.unsent) > 1)
		if err != nil && err != unix.EAGAIN {
			s.drop(c)
			return
		}
		if n < len(c.unsent[0]) {
			c.unsent[0] = c.unsent[0][n:]
			s.enter(c, sending)
			return
		}
		c.unsent = c.unsent[1:]
	}
	sys.EndSending(c.socket)
	s.enter(c, lingering)
}

// enter moves c to a state, and watches its socket for the event that the state needs. On failure it drops c.
func (s *Server) enter(c *connection, next state) (ok bool) {
	c.state = next
	events := uint32(unix.EPOLLIN)
	if next == sending {
		events = unix.EPOLLOUT
	}
	if s.poller.Watch(c.socket, events) != nil {
		s.drop(c)
		return false
	}
	return true
}

func (s *Server) drop(c *connection) {
	s.poller.Drop(c.socket)
	delete(s.connections, c.socket)
}
