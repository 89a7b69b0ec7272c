package loop

import (
	"bytes"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
	"initbox/internal/sys"
	"initbox/internal/threads"
)

// Request records a request to stop that went to a child, so that each process gets it once.
type Request struct {
	Signal syscall.Signal
	pid    int
	// ToGroup says that the signal went to the child's whole process group.
	ToGroup bool
	// Tick is when the signal was sent, in the ticks of Process.Started. A trap starts its children within
	// the same tick, so lastPID, the PID that the kernel had last given out, tells who came first.
	Tick, lastPID int
}

// NoteRequest records that c gets sig now.
func (l *Loop) NoteRequest(c *Child, sig syscall.Signal) {
	c.request.Store(&Request{Signal: sig, pid: c.PID, ToGroup: c.SignalsGroup, lastPID: l.lastPID.read(), Tick: sys.Ticks()})
}

// CameBefore reports whether the request was sent before p started.
func (r Request) CameBefore(p procfs.Process) bool {
	return r.Signal != 0 && (p.Started > r.Tick || p.Started == r.Tick && r.ToGroup && p.PID > r.lastPID)
}

// SignalTo returns the request's signal if it has reached p, and otherwise 0.
func (r Request) SignalTo(p procfs.Process) syscall.Signal {
	if p.PID == r.pid || r.ToGroup && p.Group == r.pid && !r.CameBefore(p) {
		return r.Signal
	}
	return 0
}

// lastPID is a descriptor that tells the PID which the kernel has last given out, or 0. It is opened
// beforehand, so that forwarding a request waits for nothing.
type lastPID struct{ fd int }

// open fails on a kernel without that file. A process that started in the request's own tick is then
// taken not to have had it.
func (l *lastPID) open(worker *threads.Worker) {
	if l.fd != 0 {
		return
	}
	fd, err := threads.Do(worker, func() (int, error) {
		return unix.Open("/proc/sys/kernel/ns_last_pid", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	})
	if err == nil {
		l.fd = fd
	}
}

func (l *lastPID) read() int {
	if l.fd == 0 {
		return 0
	}
	var digits [16]byte
	n, _ := sys.ReadFromStart(l.fd, digits[:])
	pid, _ := strconv.Atoi(string(bytes.TrimSpace(digits[:n])))
	return pid
}
