// Package threads owns the thread budget, and every assumption that initbox makes about the Go runtime.
//
// The runtime aborts when it wants a thread and no PID is free, so all threads are made before the
// workload starts. In return, the code that runs beside the workload keeps to one rule: a goroutine
// may make an ordinary system call only if the budget has a thread for it. All others use package sys.
//
// assumptions_test.go lists what all this takes for granted, with a test for each.
// The runtime does not promise that it will never want a further thread; "make stress" tests that it does not.
package threads

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The budget counts the threads that run goroutines. With one processor, the runtime needs one for
// each goroutine that is inside an ordinary system call, and three more.
const (
	// forGoroutines are one thread that runs the loop, timers and --listen, and one that waits in the runtime's poller.
	forGoroutines = 2
	// spare stands in for a thread that has given up the processor, and that the kernel has not yet let
	// fall asleep. The runtime cannot use such a thread, and on a busy machine would make another.
	spare = 1
	// forLogAndFiles is the thread that the log and the Workers share (shared.go). Before the workload
	// starts, a step of the entrypoint may use the spare thread at the same time.
	forLogAndFiles = 1

	// Base is what every command that starts a program needs.
	Base = forGoroutines + spare + forLogAndFiles
	// ForTakeover is for a keeper that has exec'd the binary. It works while packages are initialized,
	// and initialization holds on to the main thread.
	ForTakeover = Base + 1
	// ForOSSignal is what package os/signal keeps for itself: a thread that waits for signals, one that
	// sets their mask, and the template thread that the runtime makes because the second is locked.
	ForOSSignal = 3
)

// Uses are the parts of the program that take one thread each: a watchdog's checks, the closing of its
// server's connections, and the reads of --origin, which may never return.
type Uses struct{ Checks, Server, Origins bool }

// Budget adds the threads of uses to Base.
func Budget(uses Uses) int {
	budget := Base
	for _, isUsed := range []bool{uses.Checks, uses.Server, uses.Origins} {
		if isUsed {
			budget++
		}
	}
	return budget
}

// UseOwnSettings makes the runtime use one processor and keep its heap small, whatever the environment says.
// Whoever set GOGC or GOMEMLIMIT meant the workload.
//
// The runtime still keeps memory for each processor that it saw at its start. Only an exec would free
// that memory, and a PID 1 would lose a SIGTERM that came meanwhile.
func UseOwnSettings() {
	const growthPercent = 25 // This also makes the first collection come at 1 MB, and not at 4.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(growthPercent)
	if os.Getenv("GOMEMLIMIT") != "" {
		debug.SetMemoryLimit(math.MaxInt64)
	}
}

// usesCgo is true of a plain "go build" where there is a C compiler, and of the race detector.
func usesCgo() bool { return runtime.NumCgoCall() > 0 }

// Count returns the number of threads that this process has.
func Count() int {
	n, _ := runtime.ThreadCreateProfile(nil)
	if usesCgo() {
		n-- // The runtime keeps a record ready for a thread that C code might make.
	}
	return n
}

// hasTemplate says that we have called LockOSThread, for which the runtime makes a template for new threads.
var hasTemplate bool

// helpers counts the runtime's threads that run no goroutine: its monitor, and its template.
func helpers() int {
	if hasTemplate || usesCgo() {
		return 2
	}
	return 1
}

// Reserve gives the runtime at least budget threads for goroutines. The runtime never ends an idle
// thread, and uses the idle ones before it makes another. The error is EAGAIN when too few PIDs are free.
func Reserve(budget int) error {
	lacking := budget + helpers() - Count()
	if lacking <= 0 {
		return nil
	}
	if got, err := TryTasks(lacking); err == nil && got < lacking {
		return syscall.EAGAIN
	}
	Grow(budget + helpers())
	return nil
}

// Grow brings the process to at least total threads. It keeps goroutines waiting in a system call,
// each of which makes the runtime find or create another thread for the caller.
func Grow(total int) {
	const futexWait, futexWake = 128, 129 // With FUTEX_PRIVATE_FLAG.
	var waiting sync.WaitGroup
	var released atomic.Uint32
	for Count() < total {
		started := make(chan struct{})
		waiting.Go(func() {
			close(started)
			for released.Load() == 0 && Count() < total {
				_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&released)), futexWait, 0, 0, 0, 0)
			}
		})
		<-started
	}
	released.Store(1)
	_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&released)), futexWake, math.MaxInt32)
	waiting.Wait()
}

// EndSurplus ends the threads that a budget does not need. The runtime starts with more on a large machine.
func EndSurplus(budget int) {
	const mostHelpers = 2 // Ending a thread makes the template, so a surplus of one is left alone.
	total := budget + mostHelpers
	// The runtime may replace a thread that we end, so the attempts are limited: a thread too many is
	// harmless, and an init that never starts is not.
	const spareAttempts = 8
	for attempts := Count() - total + spareAttempts; attempts > 0 && Count() > total; attempts-- {
		hasTemplate = true
		endThread()
	}
}

// endThread has a goroutine return while it is locked to its thread, which ends that thread.
func endThread() {
	var ending sync.WaitGroup
	ending.Go(func() {
		runtime.LockOSThread()
		if syscall.Gettid() == os.Getpid() { // The main thread cannot end. While we hold it, the next goroutine gets another.
			endThread()
			runtime.UnlockOSThread()
		}
	})
	ending.Wait()
}
