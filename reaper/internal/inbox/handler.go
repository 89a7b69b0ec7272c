package inbox

import (
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/internal/sys"
)

// Each thread is to block the signals that we take. But the runtime unblocks SIGTERM and others on
// each thread that it makes, and only that thread can block them again. So a handler does it, and
// blockSignal brings the handler to every thread: a thread that gets blockSignal blocks that signal
// too, and raises it again. When all threads have had it, it stays pending. A thread that the runtime
// makes later gets it at once, before that thread runs any goroutine.
//
// The handler, in handler_GOARCH.s, does this:
//
//	if the kernel or this process raised sig {
//		if runtimeHandlers[sig] != 0 {
//			go to runtimeHandlers[sig]
//		}
//		if it was raised with tgkill {
//			// The runtime got sig just before Catch, and raises it again to die of it. If that
//			// failed, the runtime would exit with 2, the status of a crash.
//			exit(128 + sig)
//		}
//	}
//	if sig == blockSignal {
//		make this thread return with taken and blockSignal blocked
//		maskedThreads++
//		kill(ownPID, blockSignal)
//	} else {
//		make this thread return with taken blocked
//		caught[sig] = 1
//		kill(ownPID, SIGCHLD) // This wakes the loop.
//	}
//
// The handler never runs in a child: every fork blocks all signals, and resets them before an exec.
//
//nolint:unused // The handler reads them.
var (
	ownPID          int32
	runtimeHandlers [sys.LastSignal + 1]uintptr
	// caught marks the signals that reached a thread: before it had blockSignal, or because the runtime
	// needs them unblocked.
	caught [sys.LastSignal + 1]uint32
	// maskedThreads counts the threads that have had blockSignal.
	maskedThreads uint32
	// taken are the signals that the loop takes from the kernel's queue.
	taken               = ^(runtimeSignals | sys.MaskOf(blockSignal, AllThreads))
	takenAndBlockSignal = taken | sys.MaskOf(blockSignal)
)

func handlerAddress() uintptr

const (
	// blockSignal is a signal that neither the runtime nor a program built on glibc or musl may use.
	blockSignal syscall.Signal = 32
	// AllThreads is the signal with which the runtime makes each thread change its user. It keeps the runtime's handler.
	AllThreads syscall.Signal = 33
)

// runtimeSignals are the signals that the runtime needs on every thread, for preemption and for faults.
var runtimeSignals = sys.MaskOf(unix.SIGURG, unix.SIGSEGV, unix.SIGBUS, unix.SIGFPE, unix.SIGILL, unix.SIGTRAP, unix.SIGSYS)

// catch is the action that runs the handler.
var catch sys.Action

// Inherited are the signals that were blocked and ignored when we were started, as far as the Go runtime
// has not changed them.
var Inherited = struct{ Blocked, Ignored sys.Mask }{Blocked: sys.SetMask(unix.SIG_BLOCK, 0)}

// Catch installs the handler, so that no signal ends this process from now on. A process does so
// once, and does not use os/signal.
func Catch() {
	ownPID = int32(unix.Getpid())
	// The runtime's action has what ours needs: its own stack, a full mask, and the code that returns from a handler.
	sys.Sigaction(unix.SIGURG, nil, &catch)
	for sig := syscall.Signal(1); sig <= sys.LastSignal; sig++ {
		if runtimeSignals.Has(sig) {
			runtimeHandlers[sig] = catch[0]
		}
	}
	catch[0] = handlerAddress()
	Inherited.Ignored = catchAll()
}

// catchAll installs the handler for each signal but AllThreads.
func catchAll() (wereIgnored sys.Mask) {
	for sig := syscall.Signal(1); sig <= sys.LastSignal; sig++ {
		var previous sys.Action
		if sig != AllThreads {
			sys.Sigaction(sig, &catch, &previous)
		}
		if previous[0] == sys.Ignore[0] {
			wereIgnored |= sys.MaskOf(sig)
		}
	}
	return wereIgnored
}
