package self

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
)

const (
	restartedRole = "restarted"
	// A runtime that starts with more processors than this keeps their memory for good.
	mostProcessors = 8
	// What the runtime starts by itself on a small machine.
	mostThreadsAtStart = 5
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
	swollen := processors > mostProcessors || Threads() > mostThreadsAtStart || os.Getenv("GODEBUG") != ""
	if !swollen || os.Getenv(RoleVariable) != "" {
		return
	}
	// Without /proc, or if the exec fails, we carry on as we are.
	if name, err := os.ReadFile("/proc/self/comm"); err == nil {
		env := EnvironFor(restartedRole, strings.TrimSuffix(string(name), "\n"), os.Environ())
		_ = syscall.Exec(Executable, os.Args, env)
	}
}

// Threads returns the number of threads that this process has.
func Threads() int {
	n, _ := runtime.ThreadCreateProfile(nil)
	return n
}

// ReserveThreads brings the process up to total threads. The runtime aborts when it cannot create
// one, which is just what a full cgroup causes; but it never ends an idle one, and uses those first.
func ReserveThreads(total int) {
	release, parked := make(chan struct{}), make(chan struct{})
	defer close(release)
	for Threads() < total {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			parked <- struct{}{}
			<-release
		}()
		<-parked
	}
}
