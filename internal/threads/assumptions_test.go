package threads

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"initbox/internal/sys"
)

// assumptions are all that initbox takes for granted of the Go runtime, and that Go does not promise.
// The last one, that no code after a fork reaches the runtime, is in forks_test.go.
// Each check runs in a fresh process.
var assumptions = []struct {
	statement string
	// neededBy is the code to change when a new Go breaks the assumption.
	neededBy string
	check    func() error
}{
	{"ThreadCreateProfile counts the threads, and one more with cgo", "threads.Count", countIsTheKernels},
	{"a goroutine in a system call costs one thread, and makes no template", "threads.Grow", growIsExact},
	{"a goroutine that returns while it is locked ends its thread", "threads.EndSurplus", shedEndsThreads},
	{"the budget is enough for blocked calls, timers, the poller and the collector, and no idle thread ends", "the budget", budgetIsEnough},
	{"a raw system call keeps the processor", "package sys", rawCallKeepsTheProcessor},
	{"the first timer starts the poller, which takes two descriptors", "threads.StartPoller", pollerTakesTwoDescriptors},
	{"the growth percentage also sets the size of the first heap", "threads.UseOwnSettings", heapStaysSmall},
	{"a new thread has signal 32 unblocked", "inbox.blockSignal", newThreadsUnblock32},
	{"one handler, with its own stack and a full mask, serves preemption and faults", "the inbox's handler", oneHandlerServesAll},
	{"a call on every thread uses signal 33, and no other", "inbox.AllThreads", allThreadsUses33},
	{"packages are initialized on the main thread", "the parent's death signal, and the inherited mask", initRunsOnTheMainThread},
	{"an exec that fails puts back the limit on open files", "spawn.originalLimits", failedExecRestoresTheLimit},
}

const checkVariable = "CHECK_ASSUMPTION"

var initializedOn = unix.Gettid()

func TestMain(m *testing.M) {
	for _, a := range assumptions {
		if a.statement == os.Getenv(checkVariable) {
			UseOwnSettings()
			if err := a.check(); err != nil {
				fmt.Println(err)
				os.Exit(1)
			}
			os.Exit(0)
		}
	}
	os.Exit(m.Run())
}

func TestAssumptions(t *testing.T) {
	for _, a := range assumptions {
		// The soft limit is below the hard one, so that the runtime raises it.
		cmd := exec.Command("sh", "-c", `ulimit -Sn 200 && exec "$0"`, os.Args[0])
		cmd.Env = append(os.Environ(), checkVariable+"="+a.statement, "GOMAXPROCS=1")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s no longer holds that %s, which %s needs: %v\n%s", runtime.Version(), a.statement, a.neededBy, err, output)
		}
	}
}

func entries(dir string) (names []string) {
	fd, _ := unix.Open(dir, unix.O_RDONLY, 0) // Package os would start the poller.
	defer unix.Close(fd)
	buffer := make([]byte, 1<<16)
	n, _ := unix.ReadDirent(fd, buffer)
	_, _, names = unix.ParseDirent(buffer[:n], -1, nil)
	return names
}

func eventually(what string, holds func() bool) error {
	for began := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(began) > 30*time.Second {
			return fmt.Errorf("gave up waiting until %s; Count is %d, and the threads are %v", what, Count(), entries("/proc/self/task"))
		}
	}
	return nil
}

func countIsTheKernels() error {
	Grow(12)
	return eventually("the counts agree", func() bool {
		unknown := len(entries("/proc/self/task")) - Count()
		return unknown == 0
	})
}

func growIsExact() error {
	const total = 20
	Grow(total)
	if Count() != total {
		return fmt.Errorf("%d threads, want %d", Count(), total)
	}
	runtime.LockOSThread()
	if made := Count() - total; made != 2-helpers() {
		return fmt.Errorf("the first LockOSThread made %d threads beside %d helpers", made, helpers())
	}
	return nil
}

func shedEndsThreads() error {
	Grow(30)
	EndSurplus(10)
	if err := eventually("threads have ended", func() bool { return len(entries("/proc/self/task")) <= 13 }); err != nil {
		return err
	}
	EndSurplus(0) // The runtime cannot do with so few, and that must not keep us trying for ever.
	return nil
}

func budgetIsEnough() error {
	poller, err := sys.NewPoller()
	if err = errors.Join(err, Reserve(Budget(Uses{Checks: true}))); err != nil {
		return err
	}
	before := Count()
	var all sync.WaitGroup
	const rounds = 300
	const likeLog, likeWorker, likeWatchdog = 0, 1, 2
	for _, role := range []int{likeLog, likeWorker, likeWatchdog} {
		all.Go(func() {
			for round := range rounds {
				pause := unix.NsecToTimespec(int64(time.Duration((round+role)%7) * 300 * time.Microsecond))
				block := func() { _ = unix.Nanosleep(&pause, nil) }
				switch role {
				case likeLog:
					ForLog(block)
				case likeWorker:
					onSharedThread(block)
				case likeWatchdog:
					block()
				}
				poller.Interrupt()
				time.Sleep(time.Duration(round%3) * 100 * time.Microsecond)
			}
		})
	}
	for round := range rounds {
		poller.Wait(time.Now().Add(2 * time.Millisecond))
		if round%10 == 0 {
			runtime.GC()
		}
	}
	all.Wait()
	if Count() != before {
		return fmt.Errorf("%d threads have become %d", before, Count())
	}
	return nil
}

func rawCallKeepsTheProcessor() error {
	before := Count()
	var all sync.WaitGroup
	for range 20 {
		all.Go(func() {
			pause := unix.NsecToTimespec(int64(2 * time.Millisecond))
			_, _, _ = unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&pause)), 0, 0)
		})
	}
	all.Wait()
	if Count() != before {
		return fmt.Errorf("%d threads have become %d", before, Count())
	}
	return nil
}

func pollerTakesTwoDescriptors() error {
	if err := StartPoller(0); err != nil {
		return err
	}
	var kinds []string
	for _, fd := range entries("/proc/self/fd") {
		if target, _ := os.Readlink("/proc/self/fd/" + fd); strings.HasPrefix(target, "anon_inode:") {
			kinds = append(kinds, target)
		}
	}
	if len(kinds) != 2 {
		return fmt.Errorf("the runtime holds %q", kinds)
	}
	return nil
}

func heapStaysSmall() error {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	if stats.NextGC > 1500<<10 {
		return fmt.Errorf("the next collection comes at %d bytes", stats.NextGC)
	}
	return nil
}

func newThreadsUnblock32() error {
	Grow(12)
	return eventually("no thread blocks signal 32", func() bool {
		blocking := 0
		for _, thread := range entries("/proc/self/task") {
			status, _ := os.ReadFile("/proc/self/task/" + thread + "/status")
			_, rest, _ := strings.Cut(string(status), "SigBlk:\t")
			var blocked sys.Mask
			if _, err := fmt.Sscanf(rest, "%x", &blocked); err != nil || blocked.Has(32) {
				blocking++
			}
		}
		return blocking == 0
	})
}

func oneHandlerServesAll() error {
	const onStack, withInfo = 0x08000000, 0x4
	var preemption, fault sys.Action
	sys.Sigaction(unix.SIGURG, nil, &preemption)
	sys.Sigaction(unix.SIGSEGV, nil, &fault)
	flags, mask := preemption[1], sys.Mask(preemption[3])
	if preemption != fault || flags&onStack == 0 || flags&withInfo == 0 || !mask.Has(unix.SIGTERM) {
		return fmt.Errorf("the actions are %x and %x", preemption, fault)
	}
	return nil
}

func allThreadsUses33() error {
	for sig := syscall.Signal(32); sig <= sys.LastSignal; sig++ {
		if sig != 33 {
			sys.Sigaction(sig, &sys.Default, nil) // Each of these would now end the process.
		}
	}
	return OnEveryThread(func() error { return syscall.Setgid(os.Getgid()) })
}

func initRunsOnTheMainThread() error {
	if initializedOn != os.Getpid() {
		return fmt.Errorf("it was thread %d of process %d", initializedOn, os.Getpid())
	}
	return nil
}

func failedExecRestoresTheLimit() error {
	_ = syscall.Exec("", nil, nil)
	var limit unix.Rlimit
	err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	if err == nil && limit.Cur != 200 {
		return fmt.Errorf("the limit is %d", limit.Cur)
	}
	return err
}
