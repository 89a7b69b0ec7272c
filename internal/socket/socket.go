// Package socket has the connections over which net/http can run in PID 1.
//
// A connection of package net makes ordinary system calls, so each busy client can cost a thread, and the runtime
// aborts when it cannot have one. No reserve of threads is enough for that. A Conn reads and writes with the calls
// of package sys, which need no thread. To connect and to close it takes a lock, which stands for one thread of the budget.
package socket

import (
	"cmp"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/sys"
)

// Conn is a net.Conn. It raises no SIGPIPE, which an init would take for a signal from outside, and forward.
type Conn struct {
	// BeforeWait, if it is set, is called whenever a Read or a Write has to wait for the peer.
	BeforeWait func()

	file   *os.File
	raw    syscall.RawConn
	thread sync.Locker
}

// New takes over a socket that does not block.
func New(fd int, thread sync.Locker) *Conn {
	file := os.NewFile(uintptr(fd), "socket")
	raw, _ := file.SyscallConn() // It fails only for a nil file.
	return &Conn{file: file, raw: raw, thread: thread}
}

// Dial connects to an address. The deadline also applies to all later reads and writes.
func Dial(address unix.Sockaddr, deadline time.Time, thread sync.Locker) (*Conn, error) {
	fd, err := unix.Socket(familyOf(address), unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	connect := func(uintptr) (done bool) { // A repeated connect(2) tells how the first one has ended.
		thread.Lock()
		defer thread.Unlock()
		err = unix.Connect(fd, address)
		return err != unix.EINPROGRESS && err != unix.EALREADY
	}
	done := connect(0)
	for err == unix.EAGAIN && time.Now().Before(deadline) { // A Unix socket's queue is full, and no event tells when it has room.
		time.Sleep(10 * time.Millisecond)
		done = connect(0)
	}
	c := New(fd, thread)
	waitErr := c.SetDeadline(deadline)
	switch {
	case err == unix.EAGAIN:
		waitErr = os.ErrDeadlineExceeded
	case !done:
		waitErr = c.repeat(c.raw.Write, connect)
	}
	if waitErr != nil || err != nil && err != unix.EISCONN {
		_ = c.Close()
		return nil, cmp.Or(waitErr, err)
	}
	return c, nil
}

func familyOf(address unix.Sockaddr) int {
	switch address.(type) {
	case *unix.SockaddrInet4:
		return unix.AF_INET
	case *unix.SockaddrInet6:
		return unix.AF_INET6
	}
	return unix.AF_UNIX
}

// repeat calls try whenever the socket is ready, until try is done. It tries once more at the deadline,
// so that an answer which came in time counts even if this process was kept from reading it.
func (c *Conn) repeat(whenReady func(func(uintptr) bool) error, try func(fd uintptr) (done bool)) error {
	err := whenReady(func(fd uintptr) bool {
		done := try(fd)
		if !done && c.BeforeWait != nil {
			c.BeforeWait()
		}
		return done
	})
	if err == os.ErrDeadlineExceeded {
		_ = c.raw.Control(func(fd uintptr) { // If the socket has been closed meanwhile, err stays.
			if try(fd) {
				err = nil
			}
		})
	}
	return err
}

func (c *Conn) Read(buffer []byte) (n int, err error) {
	waitErr := c.repeat(c.raw.Read, func(fd uintptr) bool {
		n, err = sys.Read(int(fd), buffer)
		return err != unix.EAGAIN
	})
	if n == 0 && len(buffer) > 0 {
		return 0, cmp.Or(waitErr, err, io.EOF)
	}
	return n, nil
}

func (c *Conn) Write(data []byte) (sent int, err error) {
	waitErr := c.repeat(c.raw.Write, func(fd uintptr) bool {
		err = nil
		for err == nil && sent < len(data) {
			var n int
			n, err = sys.Send(int(fd), data[sent:])
			sent += n
		}
		return err != unix.EAGAIN
	})
	return sent, cmp.Or(waitErr, err)
}

// Close also ends any Read or Write that waits.
func (c *Conn) Close() error {
	c.thread.Lock()
	defer c.thread.Unlock()
	return c.file.Close()
}

// SetDeadline is that of net.Conn.
func (c *Conn) SetDeadline(t time.Time) error { return c.file.SetDeadline(t) }

// SetReadDeadline is that of net.Conn.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.file.SetReadDeadline(t) }

// SetWriteDeadline is that of net.Conn.
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.file.SetWriteDeadline(t) }

// LocalAddr is empty, since nothing in initbox asks where a connection ends.
func (c *Conn) LocalAddr() net.Addr { return new(net.TCPAddr) }

// RemoteAddr is empty too.
func (c *Conn) RemoteAddr() net.Addr { return new(net.TCPAddr) }
