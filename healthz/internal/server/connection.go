package server

import (
	"io"
	"net"
	"net/http"

	"initbox/internal/socket"
)

// requestLimit is how much is read from a client. net/http has a limit of its own, but keeps the goroutine
// of a larger request for half a second, and nothing bounds the number of those goroutines.
const requestLimit = 8 << 10

// connection carries one request and its answer.
type connection struct {
	*socket.Conn
	listener *listener
	input    io.LimitedReader
	// hasAsked is set once the head of the request has been read.
	hasAsked bool
	// isSlow is set when the client keeps the server waiting: for that head, or later for room to write the answer.
	isSlow bool
}

func newConnection(fd int, l *listener) *connection {
	c := &connection{Conn: socket.New(fd, &l.thread), listener: l}
	c.input = io.LimitedReader{R: c.Conn, N: requestLimit}
	c.BeforeWait = c.noteWait
	return c
}

// noteRequest is the ConnState of an http.Server. It ends a connection's input after the head of its request.
// No page takes a body, and net/http's watch for a hang-up would otherwise count as a wait for the client.
func noteRequest(conn net.Conn, state http.ConnState) {
	if state != http.StateActive {
		return
	}
	c := conn.(*connection)
	c.input.N = 0
	c.listener.change(func() { c.hasAsked, c.isSlow = true, false })
}

func (c *connection) noteWait() { c.listener.change(func() { c.isSlow = true }) }

func (c *connection) Read(buffer []byte) (int, error) { return c.input.Read(buffer) }

func (c *connection) Close() error {
	err := c.Conn.Close()
	c.listener.forget(c)
	c.listener.tidy()
	return err
}
