package server

import (
	"io"
	"time"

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
	// hasAsked is set once the whole request has been read.
	hasAsked bool
	// isSlow is set if the client has kept the server waiting: for the request until hasAsked, and then for room to write.
	isSlow bool
}

func newConnection(fd int, l *listener) *connection {
	c := &connection{Conn: socket.New(fd, &l.thread), listener: l}
	c.input = io.LimitedReader{R: c.Conn, N: requestLimit}
	c.BeforeWait = func() { l.change(func() { c.isSlow = true }) }
	return c
}

// SetReadDeadline also ends the input when net/http lifts the deadline, which it does once it has the whole request.
// net/http would go on reading during the answer, to notice a hang-up, and that read would mark the client as slow.
func (c *connection) SetReadDeadline(deadline time.Time) error {
	if deadline.IsZero() {
		c.input.N = 0
		c.listener.change(func() { c.hasAsked, c.isSlow = true, false })
	}
	return c.Conn.SetReadDeadline(deadline)
}

func (c *connection) Read(buffer []byte) (int, error) { return c.input.Read(buffer) }

func (c *connection) Close() error {
	err := c.Conn.Close()
	c.listener.forget(c)
	c.listener.tidy()
	return err
}
