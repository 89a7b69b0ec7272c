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

// HoldThreads brings the process to exactly total threads. The runtime aborts when it cannot create
// one, which is just what a full cgroup causes; but it never ends an idle one, and uses those first.
func HoldThreads(total int) {
	for Threads() != total {
		adjustThreads(total)
	}
}

// adjustThreads may itself leave the runtime with one more than it asked for.
//
// A goroutine that is locked to its thread keeps others off it, which makes the runtime create
// more. If it returns while still locked, the thread ends.
func adjustThreads(total int) {
	var unlocked sync.WaitGroup
	release, locked := make(chan struct{}), make(chan int)
	for have := Threads(); have != total; have = Threads() {
		unlocked.Go(func() {
			runtime.LockOSThread()
			if thread := syscall.Gettid(); have > total && thread != os.Getpid() {
				locked <- thread
				return
			}
			locked <- 0
			<-release
			runtime.UnlockOSThread()
		})
		for ending := <-locked; ending != 0 && syscall.Tgkill(os.Getpid(), ending, 0) == nil; {
			runtime.Gosched()
		}
	}
	close(release)
	unlocked.Wait()
}
