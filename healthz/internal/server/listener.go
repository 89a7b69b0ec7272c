package server

import (
	"context"
	"io"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/self"
	"initbox/internal/socket"
	"initbox/internal/sys"
)

const (
	mostConnections = 32
	// requestLimit is how much is read from a client. net/http has a limit of its own, but keeps the goroutine
	// of a larger request for half a second, and nothing bounds the number of those goroutines.
	requestLimit = 8 << 10
)

// listener is a net.Listener whose clients can take no more than one thread, and a fixed number of connections.
// When all are in use an old one gives way, since slow clients would otherwise keep a probe out.
type listener struct {
	file     *os.File
	address  net.Addr
	capacity int
	// staysSmall lets the listener force collections, and drop the pages of the binary that a request has needed.
	// Only a small program can afford either.
	staysSmall bool
	accepted   int
	// thread is held to close a connection.
	thread sync.Mutex

	mutex sync.Mutex
	// open has the oldest connection first.
	open []*connection
}

// listen opens a port. address is a result of ParseAddress.
func listen(address string) (*listener, error) {
	network := "tcp"
	if strings.Contains(address, ".") { // Otherwise 0.0.0.0 would include IPv6.
		network = "tcp4"
	}
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error { return raw.Control(tune) }}
	config.SetMultipathTCP(false)
	opened, err := config.Listen(context.Background(), network, address)
	if err != nil {
		return nil, err
	}
	defer func() { _ = opened.Close() }() // The file is a copy of the socket.
	file, err := opened.(*net.TCPListener).File()
	return &listener{file: file, address: opened.Addr(), capacity: affordableConnections()}, err
}

// tune sets options that the server can do without, so a kernel may refuse them.
func tune(fd uintptr) {
	// The kernel holds a connection back until its client sends, or for a second. So a probe is answered
	// as soon as it is accepted, and a flood of other clients cannot push it out in between.
	_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT, 1)
	// What a client leaves unread counts toward the container's memory.
	_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_SNDBUF, 64<<10)
}

// affordableConnections leaves most of a low limit on descriptors to the rest of the process.
func affordableConnections() int {
	limit := unix.Rlimit{Cur: unix.RLIM_INFINITY}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // If it is refused, we assume no limit.
	return int(max(1, min(limit.Cur/4, mostConnections)))
}

// Accept fails only when the listener is closed, since any other error would end the server for good.
func (l *listener) Accept() (net.Conn, error) {
	runtime.Gosched()    // The last connection is served before another can push it out.
	if l.accepted == 0 { // The start of the server has needed pages too.
		l.tidy()
	}
	raw, err := l.file.SyscallConn()
	for err == nil {
		var fd int
		var refusal error
		err = raw.Read(func(listening uintptr) bool {
			fd, refusal = sys.Accept(int(listening))
			return refusal != unix.EAGAIN && refusal != unix.ECONNABORTED
		})
		if err == nil && refusal == nil {
			return l.admit(fd), nil
		}
		if err == nil { // After an error such as EMFILE the client stays queued, so trying again at once would spin.
			time.Sleep(100 * time.Millisecond)
		}
	}
	return nil, err
}

func (l *listener) admit(fd int) *connection {
	const connectionsPerCollection = 128 // Otherwise a crowd would add megabytes of garbage to the init's memory.
	l.accepted++
	if l.staysSmall && l.accepted%connectionsPerCollection == 0 {
		debug.FreeOSMemory()
	}
	if old := l.leastNeeded(); old != nil {
		_ = old.Close()
	}
	c := &connection{Conn: socket.New(fd, &l.thread), listener: l}
	c.input = io.LimitReader(c.Conn, requestLimit)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.open = append(l.open, c)
	return c
}

// leastNeeded returns the connection to give up, or nil while there is room. It splits the connections into those
// that are being answered and the others, and picks the oldest of the larger part. So idle clients cannot cut
// a long scrape short, nor slow readers keep a request out.
func (l *listener) leastNeeded() *connection {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(l.open) < l.capacity {
		return nil
	}
	var answered, waiting []*connection
	for _, c := range l.open {
		if c.isAnswered.Load() {
			answered = append(answered, c)
		} else {
			waiting = append(waiting, c)
		}
	}
	if len(answered) > len(waiting) {
		return answered[0]
	}
	return waiting[0]
}

func (l *listener) forget(c *connection) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.open = slices.DeleteFunc(l.open, func(other *connection) bool { return other == c })
}

// tidy drops the pages of the binary when no client is left.
func (l *listener) tidy() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.staysSmall && len(l.open) == 0 {
		self.DropPages()
	}
}

func (l *listener) Close() error   { return l.file.Close() }
func (l *listener) Addr() net.Addr { return l.address }

type connection struct {
	*socket.Conn
	listener   *listener
	input      io.Reader
	isAnswered atomic.Bool
}

func (c *connection) Read(buffer []byte) (int, error) { return c.input.Read(buffer) }

func (c *connection) Write(data []byte) (int, error) {
	c.isAnswered.Store(true)
	return c.Conn.Write(data)
}

func (c *connection) Close() error {
	err := c.Conn.Close()
	c.listener.forget(c)
	c.listener.tidy()
	return err
}
