package sys

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// The handler, in handler_GOARCH.s, does this:
//
//	if delegates[sig] != 0 and the kernel or this process raised sig {
//		go to delegates[sig]
//	}
//	if write(inboxPipe, the head of siginfo) fails {
//		missed[sig]++
//		write(inboxPipe, blank) // The reader may have emptied the pipe in between.
//	}
//
// It never runs in a child: every fork here blocks all signals, and resets them before an exec.
//
//nolint:unused // The handler reads them.
var (
	ownPID, inboxPipe int32
	delegates         [lastSignal + 1]uintptr
	missed            [lastSignal + 1]uint32
	deafMask          = ^(runtimeSignals | MaskOf(deafen, allThreads))
	blank             record
)

// record is the head of siginfo.
type record struct {
	number, _, code, _ int32
	pid                int32
	uid                uint32
	value              uint64
}

// entryPoints returns the addresses of the handler, and of the delegate for deafen. That one makes
// its thread return with deafMask blocked, and is recorded too.
func entryPoints() (handler, deafener uintptr)

const (
	// deafen is a signal that neither the runtime nor a program built on glibc or musl may use.
	deafen syscall.Signal = 32
	// allThreads is how the runtime makes each thread change its user.
	allThreads syscall.Signal = 33
)

// runtimeSignals are those that the runtime needs on every thread, for preemption and for faults.
var runtimeSignals = MaskOf(unix.SIGURG, unix.SIGSEGV, unix.SIGBUS, unix.SIGFPE, unix.SIGILL, unix.SIGTRAP, unix.SIGSYS)

// catch is the action that runs the handler.
var catch Action

// inherited is the state that we were started with, as far as the runtime has left it.
var inherited = struct {
	blocked, ignored Mask
	// parent's death sends us parentDeathSignal, as under "unshare --kill-child".
	parent            int
	parentDeathSignal int32
}{blocked: SetMask(unix.SIG_BLOCK, 0), parent: unix.Getppid(), parentDeathSignal: parentDeathSignal()}

// installHandler takes every signal that can be caught from the runtime, but for allThreads.
func installHandler(pipe int) {
	handler, deafener := entryPoints()
	ownPID, inboxPipe = int32(unix.Getpid()), int32(pipe)
	// The runtime's action has what ours needs: its own stack, a full mask, and the way back.
	sigaction(unix.SIGURG, nil, &catch)
	for sig := syscall.Signal(1); sig <= lastSignal; sig++ {
		if runtimeSignals.has(sig) {
			delegates[sig] = catch[0]
		}
	}
	catch[0], delegates[deafen] = handler, deafener
	inherited.ignored = catchAll()
}

func catchAll() (wereIgnored Mask) {
	for sig := syscall.Signal(1); sig <= lastSignal; sig++ {
		if sig != allThreads && Swap(sig, catch)[0] == Ignore[0] {
			wereIgnored |= MaskOf(sig)
		}
	}
	return wereIgnored
}

// resetActions gives each signal outside except its default action, or none if it is in ignored.
//
//go:nosplit
//go:norace
func resetActions(ignored, except Mask) {
	for sig := syscall.Signal(1); sig <= lastSignal; sig++ {
		if ignored.has(sig) {
			sigaction(sig, &Ignore, nil)
		} else if !except.has(sig) {
			sigaction(sig, &Default, nil)
		}
	}
}
