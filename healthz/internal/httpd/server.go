// Package httpd is an HTTP server that is safe to run inside PID 1.
//
// It answers GET and HEAD, one request for each connection, on one goroutine that holds no thread
// while it waits. Clients cannot make it use more resources: it has a fixed number of connections,
// and when they run out, the oldest gives way.
package httpd

import (
	"fmt"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/self"
	"initbox/internal/sys"
)

const (
	mostConnections = 64
	// A connection may last as long as Prometheus waits for a scrape by default.
	connectionLifetime = 10 * time.Second
	acceptPause        = 100 * time.Millisecond
)

// Server is a socket that listens, and its connections.
type Server struct {
	// StaysSmall lets the Server force collections, and drop the pages of the binary that a request has needed.
	// Only a small program can afford either.
	StaysSmall bool

	listener int
	// accepted counts the connections so far.
	accepted int
	poller   *sys.Poller
	handler  Handler
	lifetime time.Duration
	// resume is when to accept connections again after a pause, or zero while there is no pause.
	resume time.Time
	// connections maps each socket to its connection. It has at most capacity entries.
	connections map[int]*connection
	capacity    int
	// closing asks Serve to return, and closed tells that it has freed the port.
	closing atomic.Bool
	closed  chan struct{}
}

// Listen opens the port. Clients wait from then until Serve is called.
func Listen(address Address) (*Server, error) {
	listener, err := address.open()
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %v: %w", address, err)
	}
	poller, err := sys.NewPoller()
	if err == nil {
		err = poller.Watch(listener, unix.EPOLLIN)
	}
	if err != nil {
		unix.Close(listener)
		return nil, fmt.Errorf("cannot listen on %v: %w", address, err)
	}
	return &Server{
		listener: listener, poller: poller, lifetime: connectionLifetime,
		connections: map[int]*connection{}, capacity: affordableConnections(), closed: make(chan struct{}),
	}, nil
}

// affordableConnections leaves most of a low limit on descriptors to the rest of the process.
func affordableConnections() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return mostConnections
	}
	return int(max(1, min(limit.Cur/4, mostConnections)))
}

// Serve answers requests until Close is called.
func (s *Server) Serve(handler Handler) {
	s.handler = handler
	for !s.closing.Load() {
		for _, event := range s.poller.Wait(s.expire(time.Now())) {
			socket := int(event.Fd)
			if socket == s.listener {
				s.accept()
			} else if c := s.connections[socket]; c != nil {
				s.advance(c)
			}
		}
		if s.StaysSmall && len(s.connections) == 0 {
			self.DropPages()
		}
	}
	for _, c := range s.connections {
		s.drop(c)
	}
	s.poller.Drop(s.listener)
	close(s.closed)
}

// Close makes Serve return, and waits until the port and all connections are closed. The poller's
// descriptor is an os.File, and is closed when the Server is collected.
func (s *Server) Close() {
	s.closing.Store(true)
	s.poller.Interrupt()
	<-s.closed
}

// expire ends a pause that is over, and drops the connections that are past their deadline. It returns when
// to call it again, or zero if there is no need.
func (s *Server) expire(now time.Time) (next time.Time) {
	if !s.resume.IsZero() && !now.Before(s.resume) {
		s.resume = time.Time{}
		_ = s.poller.Watch(s.listener, unix.EPOLLIN) // Changing a watch takes no memory, so it cannot fail.
	}
	next = s.resume
	for _, c := range s.connections {
		switch {
		case !now.Before(c.deadline):
			s.drop(c)
		case next.IsZero() || c.deadline.Before(next):
			next = c.deadline
		}
	}
	return next
}

func (s *Server) accept() {
	socket, err := sys.Accept(s.listener)
	switch err {
	case nil:
	case unix.EAGAIN, unix.ECONNABORTED:
		return
	default:
		// After an error such as EMFILE the client stays queued, so trying again at once would spin.
		// Free a descriptor, or else pause.
		if c := s.leastNeeded(); c != nil {
			s.drop(c)
		} else {
			s.resume = time.Now().Add(acceptPause)
			_ = s.poller.Watch(s.listener, 0) // Changing a watch cannot fail.
		}
		return
	}
	if len(s.connections) == s.capacity {
		s.drop(s.leastNeeded())
	}
	s.limitGarbage()
	c := &connection{socket: socket, deadline: time.Now().Add(s.lifetime)}
	s.connections[socket] = c
	if s.enter(c, receiving) {
		s.advance(c)
	}
}

// limitGarbage forces a collection now and then. Otherwise many clients would add a megabyte of garbage to
// the init's memory.
func (s *Server) limitGarbage() {
	const connectionsPerCollection = 128
	s.accepted++
	if s.StaysSmall && s.accepted%connectionsPerCollection == 0 {
		debug.FreeOSMemory()
	}
}

// leastNeeded picks a connection to drop. It splits them into the ones that we are sending to and the others,
// and returns the oldest of the larger part. So idle clients cannot cut a long scrape short, nor slow
// readers keep a request out.
func (s *Server) leastNeeded() *connection {
	var readers, others []*connection
	for _, c := range s.connections {
		if c.state == sending {
			readers = append(readers, c)
		} else {
			others = append(others, c)
		}
	}
	if len(readers) > len(others) {
		return oldest(readers)
	}
	return oldest(others)
}

// oldest returns nil if there are no connections.
func oldest(connections []*connection) *connection {
	if len(connections) == 0 {
		return nil
	}
	return slices.MinFunc(connections, func(a, b *connection) int { return a.deadline.Compare(b.deadline) })
}
