package spawn

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"initbox/internal/sys"
)

// KillPatience is how long we wait for a process that SIGKILL does not end, as on a hung mount.
const KillPatience = 3 * time.Second

// lastResort ends a keeper's tree with raw system calls, which need no free PID. It spares nothing.
type lastResort struct {
	Takeover
	grace  time.Duration
	buffer [4096]byte
}

// EndWithoutThreads is for a takeover that finds too few PIDs free. It must run on the main thread, which
// is the parent of the keeper's children.
func (t Takeover) EndWithoutThreads(grace time.Duration) {
	(&lastResort{Takeover: t, grace: grace}).endTree()
}

//go:nosplit
//go:norace
func (l *lastResort) endTree() {
	sys.SetMask(unix.SIG_SETMASK, sys.All)
	if l.Asked == AskedNobody {
		l.signal(unix.SIGTERM)
	}
	pause := unix.Timespec{Nsec: 20e6}
	killAt := sys.Ticks() + int(l.grace/sys.Tick)
	for sys.Ticks() < killAt+int(KillPatience/sys.Tick) {
		pid, _, hasChildren := sys.Reap()
		if !hasChildren {
			return
		}
		if pid == l.Script {
			l.Script = 0
		}
		if sys.Ticks() >= killAt {
			l.signal(unix.SIGKILL)
		}
		if pid == 0 {
			awaitDeath(&pause)
		}
	}
}

// signal reaches the script's group and the keeper's children, each process once. The other descendants
// become the keeper's children as their parents die.
//
//go:nosplit
//go:norace
func (l *lastResort) signal(sig syscall.Signal) {
	if l.Group != 0 && sys.Call(unix.SYS_KILL, uintptr(-l.Group), uintptr(sig), 0, 0) < 0 {
		l.Group = 0
	}
	if l.Script != 0 {
		l.signalChild(l.Script, sig)
	}
	l.signalChildren(sig)
}

//go:nosplit
//go:norace
func (l *lastResort) signalChildren(sig syscall.Signal) {
	file := openToRead("/proc/thread-self/children\x00")
	for pid := 0; ; {
		n := sys.Call(unix.SYS_READ, uintptr(file), uintptr(unsafe.Pointer(&l.buffer)), uintptr(len(l.buffer)), 0)
		if n <= 0 {
			break
		}
		for i := 0; i < n && i < len(l.buffer); i++ {
			if digit := l.buffer[i]; digit != ' ' {
				pid = pid*10 + int(digit-'0')
				continue
			}
			if pid != l.Script {
				l.signalChild(pid, sig)
			}
			pid = 0
		}
	}
	sys.Call(unix.SYS_CLOSE, uintptr(file), 0, 0, 0)
}

// signalChild has the kernel confirm that pid is a living child, since /proc may be that of another PID namespace.
//
//go:nosplit
//go:norace
func (l *lastResort) signalChild(pid int, sig syscall.Signal) {
	isLivingChild := sys.Call(unix.SYS_WAIT4, uintptr(pid), 0, unix.WNOHANG, 0) == 0
	if isLivingChild && (l.Group == 0 || sys.Call(unix.SYS_GETPGID, uintptr(pid), 0, 0, 0) != l.Group) {
		sys.Call(unix.SYS_KILL, uintptr(pid), uintptr(sig), 0, 0)
	}
}
