package sys

import (
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

var inbox = sync.OnceValues(TakeSignals)

// arrivals raises sigs, each of which is handled before the next, and returns what the Inbox yields.
func arrivals(t *testing.T, sigs ...syscall.Signal) (got []syscall.Signal) {
	in, err := inbox()
	if err != nil {
		t.Fatal(err)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for _, sig := range sigs {
		if err := unix.Tgkill(unix.Getpid(), unix.Gettid(), sig); err != nil {
			t.Fatal(err)
		}
	}
	for sig := in.Next(); sig.Number != 0; sig = in.Next() {
		got = append(got, sig.Number)
	}
	return got
}

func TestSignalsKeepTheirOrder(t *testing.T) {
	want := []syscall.Signal{64, unix.SIGTSTP, unix.SIGCONT, 34, 34, unix.SIGPROF, unix.SIGTERM, unix.SIGHUP, unix.SIGTERM}
	if got := arrivals(t, want...); !slices.Equal(got, want) {
		t.Errorf("got %d", got)
	}
}

func TestOurOwnAreNotYielded(t *testing.T) {
	if got := arrivals(t, unix.SIGURG, unix.SIGPIPE, unix.SIGXFSZ); len(got) != 0 {
		t.Errorf("got %d", got)
	}
}

func TestFullPipeLosesNone(t *testing.T) {
	const flood = 40_000 // More than the pipe holds, even with pages of 64 KiB.
	sigs := slices.Concat([]syscall.Signal{unix.SIGHUP}, slices.Repeat([]syscall.Signal{40}, flood), []syscall.Signal{unix.SIGTSTP, unix.SIGCONT, unix.SIGTERM, unix.SIGCHLD})
	got := arrivals(t, sigs...)
	if len(got) != len(sigs) || slices.Index(got, unix.SIGTERM) > 2*batchSize || !slices.Contains(got, unix.SIGCHLD) ||
		slices.Index(got, unix.SIGCONT) < slices.Index(got, unix.SIGTSTP) {
		t.Errorf("got %d of %d, and besides the flood %d", len(got), len(sigs), slices.DeleteFunc(got, func(sig syscall.Signal) bool { return sig == 40 }))
	}
}

func TestFaultsStillReachTheRuntime(t *testing.T) {
	arrivals(t)
	defer func() {
		if recover() == nil {
			t.Error("no panic")
		}
	}()
	var nowhere *int
	t.Log(*nowhere)
}
