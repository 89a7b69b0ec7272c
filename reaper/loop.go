package reaper

import (
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
)

// never is the deadline that does not come.
var never time.Time

// wait sleeps until a signal arrives, a child dies, wake is ready or the deadline passes, and may
// return sooner. It reaps what has died, and returns the signal if there was one. It allocates nothing.
func (r *Reaper) wait(deadline time.Time, wake <-chan struct{}) syscall.Signal {
	var sig os.Signal
	if r.pacer.storming() {
		if sig = r.queuedSignal(); sig == nil && len(r.deaths) == 0 {
			nap(r.child.pidfd)
		}
		select {
		case <-r.deaths:
		default:
		}
	} else {
		sig = r.sleep(deadline, wake)
	}
	events := r.reap()
	received, _ := sig.(syscall.Signal)
	if received != 0 {
		events++
	}
	if r.pacer.record(events) {
		r.lookAgain()
	}
	return received
}

func (r *Reaper) sleep(deadline time.Time, wake <-chan struct{}) (sig os.Signal) {
	if !deadline.IsZero() {
		r.timer.Reset(time.Until(deadline))
		defer r.timer.Stop()
	}
	select {
	case sig = <-r.terms:
	case sig = <-r.others:
	case <-r.deaths:
	case <-r.timer.C:
	case <-wake:
	}
	return sig
}

// queuedSignal returns a signal that has already arrived, or nil.
func (r *Reaper) queuedSignal() (sig os.Signal) {
	select {
	case sig = <-r.terms:
	case sig = <-r.others:
	default:
	}
	return sig
}

// reap collects the children that have died, and returns how many they were.
func (r *Reaper) reap() (count int) {
	const mostAtOnce = 1024 // Then signals get their turn.
	for ; count < mostAtOnce; count++ {
		var ended syscall.WaitStatus
		result, _, errno := unix.RawSyscall6(unix.SYS_WAIT4, ^uintptr(0), uintptr(unsafe.Pointer(&ended)), unix.WNOHANG, 0, 0, 0)
		switch pid := int(result); {
		case errno != 0 || pid == 0:
			return count
		case !ended.Exited() && !ended.Signaled():
			// A child that asked to be traced has stopped.
		case pid == r.child.pid && !r.child.ended:
			r.child.end(ended)
		default:
			if r.reaped.Add(1); r.warnOfOrphans {
				log.Warnf("reaped orphan PID %d", pid)
			} else if log.Verbose() {
				log.Infof("reaped orphan PID %d", pid)
			}
		}
	}
	r.lookAgain()
	return count
}

// lookAgain keeps the next wait from sleeping.
func (r *Reaper) lookAgain() {
	select {
	case r.deaths <- unix.SIGCHLD:
	default:
	}
}

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// after returns the deadline d from now, where 0 means none.
func after(d time.Duration) time.Time {
	if d == 0 {
		return never
	}
	return time.Now().Add(d)
}

func passed(deadline time.Time) bool { return !deadline.IsZero() && !time.Now().Before(deadline) }

// asksToStop reports whether sig is one that people and runtimes send to end a program.
func asksToStop(sig syscall.Signal) bool {
	return sig == unix.SIGTERM || sig == unix.SIGINT || sig == unix.SIGQUIT
}
