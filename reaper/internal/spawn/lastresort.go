package spawn

import (
	"syscall"
	"time"
	"unsafe"

	"initbox/internal/sys"

	"golang.org/x/sys/unix"
)

// killTicks is how long a keeper waits for what SIGKILL does not end, as on a hung mount.
const killTicks = int(3 * time.Second / sys.Tick)

// takeOver ends the tree of a front that has died. The successor, a full Go program, does that well,
// but needs threads. So it runs as a child, and the keeper ends the tree itself if the successor cannot
// start, crashes or hangs.
//
//go:nosplit
//go:norace
func (k *keeper) takeOver() {
	pause := unix.Timespec{Nsec: 20e6}
	killAt := sys.Ticks() + k.grace
	for successor := k.startSuccessor(); successor > 0 && sys.Ticks() < killAt+2*killTicks; {
		if pid, ended := k.reapOrSleep(&pause); pid == successor && ended == 0 {
			return
		} else if pid == successor {
			break
		}
	}
	if Asked(k.shared.asked) == AskedNobody && sys.Ticks() < killAt {
		k.signalChildren(unix.SIGTERM)
	}
	for giveUpAt := max(killAt, sys.Ticks()) + killTicks; sys.Ticks() < giveUpAt; {
		if pid, _ := k.reapOrSleep(&pause); pid == 0 && sys.Ticks() >= killAt {
			k.signalChildren(unix.SIGKILL)
		}
	}
}

//go:nosplit
//go:norace
func (k *keeper) startSuccessor() (pid int) {
	script := k.shared.script
	if k.shared.outcome != 0 {
		script = 0
	}
	k.successor.number.set(script*uint32(askedValues) + k.shared.asked)
	pid, _ = fork()
	if pid == 0 {
		sys.Call(unix.SYS_DUP3, 2, SuccessorStderr, 0, 0)
		sys.Call(unix.SYS_CLOSE, 2, 0, 0, 0)
		resetActions(0, 0)
		_ = k.successor.exec()
		exit(127)
	}
	return pid
}

// signalChildren signals the keeper's own children. The other descendants become its children as their
// parents die.
//
//go:nosplit
//go:norace
func (k *keeper) signalChildren(sig syscall.Signal) {
	found, pid := !sys.HasChildren(), 0
	file := openToRead("/proc/thread-self/children\x00")
	for {
		n := sys.Call(unix.SYS_READ, uintptr(file), uintptr(unsafe.Pointer(&k.buffer)), uintptr(len(k.buffer)), 0)
		if n <= 0 {
			break
		}
		for i := 0; i < n && i < len(k.buffer); i++ {
			if digit := k.buffer[i]; digit != ' ' {
				pid = pid*10 + int(digit-'0')
			} else {
				found, pid = signalChild(pid, sig) || found, 0
			}
		}
	}
	sys.Call(unix.SYS_CLOSE, uintptr(file), 0, 0, 0)
	// There is no /proc, or it is that of another PID namespace.
	if !found {
		for pid := sys.NextChild(0); pid != 0; pid = sys.NextChild(pid) {
			signalChild(pid, sig)
		}
	}
}

//go:nosplit
//go:norace
func signalChild(pid int, sig syscall.Signal) (found bool) {
	found = sys.IsChild(pid)
	if found {
		sys.Call(unix.SYS_KILL, uintptr(pid), uintptr(sig), 0, 0)
	}
	return found
}
