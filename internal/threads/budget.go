// Package threads owns the thread budget, and every assumption about the Go runtime.
package threads

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"
)

// Untune makes the runtime use one processor and its default settings. Whoever set GOGC or
// GOMEMLIMIT meant the workload.
func Untune() {
	runtime.GOMAXPROCS(1)
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		debug.SetGCPercent(100)
		debug.SetMemoryLimit(math.MaxInt64)
	}
}

// Count returns the number of threads that this process has.
func Count() int {
	n, _ := runtime.ThreadCreateProfile(nil)
	return n
}

// These threads of the runtime run no goroutine: its monitor, and the template for new threads
// that it makes at the first LockOSThread.
const mostHelpers = 2

var helpers = 1

// ReserveWorkers gives the runtime that many threads for goroutines, and at most two more in all.
// It aborts when it cannot create one, which is just what a full cgroup causes; but it never ends
// an idle one, and uses those first. The error is EAGAIN when there are not PIDs enough.
func ReserveWorkers(workers int) error {
	have, total := Count(), workers+mostHelpers
	if have-helpers >= workers && have <= total {
		return nil
	}
	if lacking := total - have; lacking > 0 {
		if got, err := TryTasks(lacking); err == nil && got < lacking {
			return syscall.EAGAIN
		}
	}
	Hold(total)
	return nil
}

// Hold brings the process to total threads.
func Hold(total int) {
	helpers = mostHelpers
	addThreads(total)
	// The runtime starts with more on a large machine, and may replace one that we end. It gets its
	// way in the end: a thread too many is harmless, and an init that never starts is not.
	const spareAttempts = 8
	for attempts := Count() - total + spareAttempts; attempts > 0 && Count() > total; attempts-- {
		endThread()
	}
}

// addThreads parks goroutines that are locked to their threads, which makes the runtime create more.
func addThreads(total int) {
	var unlocked sync.WaitGroup
	release, locked := make(chan struct{}), make(chan struct{})
	for Count() < total {
		unlocked.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked <- struct{}{}
			<-release
		})
		<-locked
	}
	close(release)
	unlocked.Wait()
}

// endThread has a goroutine return while it is locked to its thread, which ends that.
func endThread() {
	var ending sync.WaitGroup
	ending.Go(func() {
		runtime.LockOSThread()
		if syscall.Gettid() == os.Getpid() { // The main thread cannot end. While we hold it, another is picked.
			endThread()
			runtime.UnlockOSThread()
		}
	})
	ending.Wait()
}
