package self

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
)

const (
	restartedRole = "restarted"
	// A runtime that starts with more processors than this keeps their memory for good.
	mostProcessors = 8
)

// Untune makes the runtime use one processor and its default settings. With one processor, it
// needs a thread only for each goroutine that is inside a system call, and one more.
func Untune() {
	runtime.GOMAXPROCS(1)
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		debug.SetGCPercent(100)
		debug.SetMemoryLimit(math.MaxInt64)
	}
}

// Shrink is Untune for a process that will stay. When the runtime's start has done what cannot be
// undone, such as making a thread for each of 256 processors, the program starts again in place.
func Shrink() {
	if name, ok := Role(restartedRole); ok {
		Rename(name)
	}
	processors := runtime.GOMAXPROCS(0)
	Untune()
	swollen := processors > mostProcessors || os.Getenv("GODEBUG") != ""
	if !swollen || os.Getenv(RoleVariable) != "" {
		return
	}
	// Without /proc, or if the exec fails, we carry on as we are.
	if name, err := os.ReadFile("/proc/self/comm"); err == nil {
		env := EnvironFor(restartedRole, strings.TrimSuffix(string(name), "\n"), os.Environ())
		_ = Exec(Executable, os.Args, env)
	}
}

// Threads returns the number of threads that this process has.
func Threads() int {
	n, _ := runtime.ThreadCreateProfile(nil)
	return n
}

// HoldThreads brings the process to total threads. The runtime aborts when it cannot create one,
// which is just what a full cgroup causes; but it never ends an idle one, and uses those first.
func HoldThreads(total int) {
	addThreads(total)
	// The runtime may have made more, and may replace one that we end. It gets its way in the end:
	// a thread too many is harmless, and an init that never starts is not.
	const spareAttempts = 8
	for attempts := Threads() - total + spareAttempts; attempts > 0 && Threads() > total; attempts-- {
		endThread()
	}
}

// addThreads parks goroutines that are locked to their threads, which makes the runtime create more.
func addThreads(total int) {
	var unlocked sync.WaitGroup
	release, locked := make(chan struct{}), make(chan struct{})
	for Threads() < total {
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
	ending := make(chan int)
	go func() {
		runtime.LockOSThread()
		thread := syscall.Gettid()
		if thread == os.Getpid() { // The main thread cannot end. While we hold it, another is picked.
			endThread()
			runtime.UnlockOSThread()
			thread = 0
		}
		ending <- thread
	}()
	for thread := <-ending; thread != 0 && syscall.Tgkill(os.Getpid(), thread, 0) == nil; {
		runtime.Gosched()
	}
}
