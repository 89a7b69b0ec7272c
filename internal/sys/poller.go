package sys

import (
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Poller waits on descriptors and a deadline, for one goroutine.
//
// It holds no thread while it waits: it is an epoll set that the runtime's own poller watches. A
// blocking ppoll would make the runtime hand its processor to another thread at every wait, and
// create one whenever the previous thread has not yet gone back to sleep.
type Poller struct {
	fd          int
	file        *os.File
	conn        syscall.RawConn
	interrupted atomic.Bool
	// onReadable is p.hasNews, bound once so that an idle init makes no garbage.
	onReadable func(uintptr) bool
	// busy counts the calls of Wait and Yield since the last sleep.
	busy int
}

// NewPoller returns an empty Poller.
func NewPoller() (*Poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	// Package os gives only a non-blocking descriptor to the runtime's poller.
	if _, err := Fcntl(fd, unix.F_SETFL, unix.O_NONBLOCK); err != nil {
		Close(fd)
		return nil, err
	}
	p := &Poller{fd: fd, file: os.NewFile(uintptr(fd), "epoll")}
	p.onReadable = p.hasNews
	err = p.file.SetReadDeadline(time.Time{})
	if err == nil {
		p.conn, err = p.file.SyscallConn()
	}
	return p, err
}

// Watch has Wait return when fd is readable.
func (p *Poller) Watch(fd int) error {
	return unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN})
}

// Wait returns when a watched descriptor is readable, at the deadline, or after Interrupt. The zero time is no deadline.
func (p *Poller) Wait(deadline time.Time) {
	p.Yield()
	if p.file.SetReadDeadline(deadline) != nil || p.conn.Read(p.onReadable) != nil {
		p.hasNews(0) // This uses up an Interrupt, which would otherwise end the next Wait too.
	}
}

// Yield is for a round of the caller's loop that needs no Wait. After many rounds without a sleep it
// sleeps for an instant, since only then does the runtime poll for the other goroutines.
func (p *Poller) Yield() {
	const longestRun = 256
	p.busy++
	if p.busy >= longestRun {
		p.busy = 0
		time.Sleep(100 * time.Microsecond)
	}
}

// Interrupt ends the present Wait, or else the next. Any goroutine may call it.
func (p *Poller) Interrupt() {
	p.interrupted.Store(true)
	_ = p.file.SetReadDeadline(time.Unix(1, 0)) // It fails only on a closed file.
}

// hasNews reports whether Wait should return. It does not wait.
func (p *Poller) hasNews(uintptr) (done bool) {
	var event unix.EpollEvent
	ready, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.fd), uintptr(unsafe.Pointer(&event)), 1, 0, 0, 0)
	interrupted := p.interrupted.Swap(false)
	done = interrupted || ready > 0 || errno != 0
	if !done {
		p.busy = 0
	}
	return done
}
