package sys

import (
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Signal is one that has arrived. The zero value is none.
type Signal struct {
	Number syscall.Signal
	// value is what sigqueue(3) sent with it, if queued.
	value  uint64
	queued bool
}

const (
	fromSigqueue = -1 // SI_QUEUE
	// Signals from here up queue. Those below merge while they wait, as they do in the kernel.
	firstRealTime = 32
)

// Send passes s on to a process, with its value, or to a group as kill(2) names that.
func (s Signal) Send(pid int) error {
	if !s.queued || pid < 0 {
		return unix.Kill(pid, s.Number)
	}
	info := [4]record{{number: int32(s.Number), code: fromSigqueue, pid: ownPID, uid: uint32(unix.Getuid()), value: s.value}}
	_, _, errno := unix.RawSyscall(unix.SYS_RT_SIGQUEUEINFO, uintptr(pid), uintptr(s.Number), uintptr(unsafe.Pointer(&info)))
	if errno != 0 { // The receiver's queue may be full, which kill does not mind.
		return unix.Kill(pid, s.Number)
	}
	return nil
}

// Inbox yields this process's signals in the order of their arrival.
//
// Its pipe holds 2,048. Those that find it full are counted instead, so they lose their order and
// their value, but none is crowded out.
type Inbox struct {
	// FD is readable when Next has more.
	FD     int
	unread []record
	batch  [batchSize + lastSignal]record
	// recovered is how far the counts in missed have been yielded.
	recovered [lastSignal + 1]uint32
	// deafened are the threads that Serialize has asked, and answers counts those that have obeyed.
	deafened []int
	answers  int
}

const batchSize = 64

// TakeSignals installs the handler. A process does so once, and does not use os/signal.
func TakeSignals() (*Inbox, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_NONBLOCK|unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	installHandler(ends[1])
	return &Inbox{FD: ends[0]}, nil
}

// Next returns the next signal, or none.
func (in *Inbox) Next() Signal {
	for len(in.unread) > 0 || in.fill() {
		r := in.unread[0]
		in.unread = in.unread[1:]
		sig := syscall.Signal(r.number)
		ownWrite := r.pid == ownPID && (sig == unix.SIGPIPE || sig == unix.SIGXFSZ)
		if sig == deafen {
			in.answers++
		} else if sig != 0 && !ownWrite {
			return Signal{sig, r.value, r.code == fromSigqueue}
		}
	}
	return Signal{}
}

func (in *Inbox) fill() bool {
	const size = int(unsafe.Sizeof(record{}))
	n, _ := Read(in.FD, unsafe.Slice((*byte)(unsafe.Pointer(&in.batch)), batchSize*size))
	in.unread = in.batch[:n/size]
	drained := len(in.unread) < batchSize
	for sig := syscall.Signal(lastSignal); sig > 0; sig-- {
		count := atomic.LoadUint32(&missed[sig])
		// SIGCONT goes last, or a SIGTSTP from before it would leave the workload stopped.
		if count == in.recovered[sig] || sig == unix.SIGCONT && !drained {
			continue
		}
		if in.recovered[sig]++; sig < firstRealTime {
			in.recovered[sig] = count
		}
		in.unread = append(in.unread, record{number: int32(sig)})
	}
	return len(in.unread) > 0
}

// MuteDeaths has the kernel discard SIGCHLD, or deliver it again.
func MuteDeaths(mute bool) {
	if mute {
		sigaction(unix.SIGCHLD, &Default, nil)
	} else {
		sigaction(unix.SIGCHLD, &catch, nil)
	}
}

// Suspend stops this process as the default action of sig does. Stopping cancels a SIGCONT that is
// on its way, and nobody would send another. So it refuses while any signal waits to be read.
//
//go:nosplit
func (in *Inbox) Suspend(sig syscall.Signal) (done bool) {
	var previous Action
	var pending Mask
	var unread int32
	pid, thread := call(unix.SYS_GETPID, 0, 0, 0), call(unix.SYS_GETTID, 0, 0, 0)
	mask := SetMask(unix.SIG_SETMASK, All&^(1<<(uint(sig-1)%lastSignal)))
	sigaction(sig, &Default, &previous)
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPENDING, uintptr(unsafe.Pointer(&pending)), maskSize, 0, 0, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_IOCTL, uintptr(in.FD), unix.TIOCINQ, uintptr(unsafe.Pointer(&unread)), 0, 0, 0)
	if done = !pending.has(unix.SIGCONT) && unread == 0 && len(in.unread) == 0; done {
		call(unix.SYS_TGKILL, pid, thread, uintptr(sig))
	}
	sigaction(sig, &previous, nil)
	SetMask(unix.SIG_SETMASK, mask)
	return done
}
