package httpd

import (
	"bytes"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/sys"
)

type state int

const (
	unused state = iota
	receiving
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
	// unsent is the end of reply, while sending.
	reply  *heldReply
	unsent []byte
}

// mostHeld is how many different replies slow clients may be reading at once.
const mostHeld = 3

// heldReply is a message that a socket did not take at once. All who are due the same one share it.
type heldReply struct {
	message []byte
	readers int
	since   time.Time
}

// advance makes at most one read and one write, so that no client keeps the others waiting.
func (s *Server) advance(c *connection) {
	if c.state == sending {
		s.send(c)
		return
	}
	switch n, err := sys.Read(c.socket, s.input[:]); {
	case err == unix.EAGAIN:
	case n == 0:
		s.drop(c)
	case c.state == receiving:
		if status := c.request.feed(s.input[:n]); status != 0 {
			s.answer(c, status)
		}
	}
}

func (s *Server) answer(c *connection, status Status) {
	var reply Reply
	if status == StatusOK {
		reply = s.handler(c.request.path(), s.output[:0])
	} else {
		reply = refusal(status, s.output[:0])
	}
	s.output = reply.encode(c.request.wantsBody())
	c.unsent = s.output
	if s.send(c); len(c.unsent) > 0 && s.enter(c, sending) {
		c.reply = s.hold(s.output)
		c.unsent = c.reply.message[len(s.output)-len(c.unsent):]
	}
}

func (s *Server) send(c *connection) {
	n, err := sys.Send(c.socket, c.unsent)
	if err != nil && err != unix.EAGAIN {
		s.drop(c)
		return
	}
	if c.unsent = c.unsent[n:]; len(c.unsent) == 0 {
		c.release()
		sys.EndSending(c.socket)
		s.enter(c, lingering)
	}
}

// hold returns a copy of message that stays as it is until its readers have released it.
func (s *Server) hold(message []byte) *heldReply {
	spare := &s.held[0]
	for i := range s.held {
		switch held := &s.held[i]; {
		case bytes.Equal(held.message, message):
			held.readers++
			held.since = time.Now()
			return held
		case spare.readers > 0 && (held.readers == 0 || held.since.Before(spare.since)):
			spare = held
		}
	}
	for i := range s.connections {
		if c := &s.connections[i]; c.reply == spare {
			s.drop(c)
		}
	}
	*spare = heldReply{message: append(spare.message[:0], message...), readers: 1, since: time.Now()}
	return spare
}

// enter moves c to a state and waits for what that needs, or else drops c.
func (s *Server) enter(c *connection, next state) (ok bool) {
	events := uint32(unix.EPOLLIN)
	if c.state = next; next == sending {
		events = unix.EPOLLOUT
	}
	if s.poller.Watch(c.socket, events) != nil {
		s.drop(c)
		return false
	}
	return true
}

func (s *Server) drop(c *connection) {
	c.release()
	s.poller.Drop(c.socket)
	c.state = unused
}

func (c *connection) release() {
	if c.reply != nil {
		c.reply.readers--
	}
	c.reply, c.unsent = nil, nil
}
