package inbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/sys"
	"initbox/internal/threads"
)

var in *Inbox

func TestMain(m *testing.M) {
	Catch()
	var err error
	if in, err = Open(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	if os.Getenv(raiseVariable) != "" {
		runtime.LockOSThread()
		sys.SetMask(unix.SIG_UNBLOCK, sys.MaskOf(unix.SIGTERM))
		_ = unix.Tgkill(os.Getpid(), unix.Gettid(), unix.SIGTERM) // The status tells.
		os.Exit(2)
	}
	os.Exit(m.Run())
}

// raiseVariable has the test's binary do what the runtime does to die of SIGTERM.
const raiseVariable = "RAISE_SIGTERM"

func TestRuntimeThatIsDyingOfASignalEndsWithItsStatus(t *testing.T) {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), raiseVariable+"=1")
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != 143 {
		t.Errorf("got %v", err)
	}
}

// arrivals raises sigs, and returns what the Inbox yields then, but for its own wake-ups.
func arrivals(t *testing.T, sigs ...syscall.Signal) (got []syscall.Signal) {
	awaitAllThreads()
	for _, sig := range sigs {
		if err := unix.Kill(unix.Getpid(), sig); err != nil {
			t.Fatal(err)
		}
	}
	for sig := in.Next(); sig.Number != 0; sig = in.Next() {
		if sig.Number != unix.SIGCHLD {
			got = append(got, sig.Number)
		}
	}
	return got
}

func TestWhatIsYielded(t *testing.T) {
	type list = []syscall.Signal
	for name, c := range map[string]struct{ raised, want list }{
		"a stop overtakes a flood":  {list{35, 35, 35, unix.SIGTERM}, list{unix.SIGTERM, 35, 35, 35}},
		"SIGCONT cancels a SIGTSTP": {list{unix.SIGTSTP, unix.SIGCONT}, list{unix.SIGCONT}},
		"those that Go keeps":       {list{unix.SIGPROF, 34}, list{unix.SIGPROF, 34}},
		"our own":                   {list{unix.SIGURG, unix.SIGPIPE, unix.SIGXFSZ}, nil},
	} {
		if got := arrivals(t, c.raised...); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestCaughtSIGCONTComesLast(t *testing.T) {
	caught[unix.SIGCONT], caught[unix.SIGTSTP] = 1, 1
	if got := arrivals(t); !slices.Equal(got, []syscall.Signal{unix.SIGTSTP, unix.SIGCONT}) {
		t.Errorf("got %d", got)
	}
}

// This holds only while the runtime unblocks blockSignal on each new thread, and never resets a thread's mask.
func TestLaterThreadsBlockTheSignalsToo(t *testing.T) {
	threads.Grow(threads.Count() + 8)
	listeners := func() (found []string) {
		statuses, _ := filepath.Glob("/proc/self/task/*/status")
		for _, path := range statuses {
			status, _ := os.ReadFile(path)
			_, rest, _ := strings.Cut(string(status), "SigBlk:\t")
			var blocked sys.Mask
			if _, err := fmt.Sscanf(rest, "%x", &blocked); err != nil || !blocked.Has(unix.SIGTERM) {
				found = append(found, path)
			}
		}
		return found
	}
	for deadline := time.Now().Add(time.Minute); len(listeners()) > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("SIGTERM is not blocked in %s", listeners())
		}
	}
}

// This holds only while the runtime has one handler for all its signals.
func TestFaultsStillReachTheRuntime(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("no panic")
		}
	}()
	var nowhere *int
	t.Log(*nowhere)
}
