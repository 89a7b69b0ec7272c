package server

import (
	"context"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/self"
	"initbox/internal/sys"
)

const mostConnections = 32

// listener is a net.Listener whose clients can take no more than one thread, and a fixed number of connections.
// When all are in use, it closes a client that has kept the server waiting, and would keep a probe out. It never closes
// a client that sends its request at once and whose answer fits the socket's buffer, however late the server's goroutines run.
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

	// mutex guards open, and hasAsked and isSlow of each connection.
	mutex   sync.Mutex
	changed sync.Cond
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
	l := &listener{file: file, address: opened.Addr(), capacity: affordableConnections()}
	l.changed.L = &l.mutex
	return l, err
}

// tune sets options that the server can do without, so a kernel may refuse them.
func tune(fd uintptr) {
	// The kernel holds a connection back until its client sends, or for a second. So a probe is not
	// taken for a slow client in the moment between its connection and its request.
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
	runtime.Gosched()    // Serving the last client first keeps fewer goroutines and buffers alive under a crowd.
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
	l.makeRoom()
	c := newConnection(fd, l)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.open = append(l.open, c)
	return c
}

// makeRoom returns once fewer connections than the capacity are open. If the one that is next to go is not slow,
// makeRoom waits. That wait is for the server's own work, after which the connection has closed or has become slow.
func (l *listener) makeRoom() {
	l.mutex.Lock()
	for len(l.open) >= l.capacity {
		if old := leastNeeded(l.open); old.isSlow {
			l.mutex.Unlock()
			_ = old.Close()
			return
		}
		l.changed.Wait()
	}
	l.mutex.Unlock()
}

// leastNeeded returns the connection that is next to go. It splits the connections into the slow readers and the others,
// and picks the oldest of the larger part. So idle clients cannot cut a long scrape short, nor slow readers keep a request out.
func leastNeeded(open []*connection) *connection {
	var slowReaders, others []*connection
	for _, c := range open {
		if c.hasAsked && c.isSlow {
			slowReaders = append(slowReaders, c)
		} else {
			others = append(others, c)
		}
	}
	if len(slowReaders) > len(others) {
		return slowReaders[0]
	}
	return others[0]
}

// change runs update under the mutex, and has makeRoom look again.
func (l *listener) change(update func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	update()
	l.changed.Signal()
}

func (l *listener) forget(c *connection) {
	l.change(func() { l.open = slices.DeleteFunc(l.open, func(other *connection) bool { return other == c }) })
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
