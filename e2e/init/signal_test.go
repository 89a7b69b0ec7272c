package init_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
	"initbox/internal/sys"
)

func TestEverySignalIsForwardedOnce(t *testing.T) {
	BothRoles(t, func(t *testing.T, nested bool) {
		box := lab.Start(t, lab.Spec{Args: Reporter("initbox init --"), Nested: nested}).Await("ready")
		want := "ready\n"
		for _, sig := range Forwardable() {
			box.Signal(sig)
			box.Await(Got(sig))
			want += Got(sig)
		}
		if box.Stdout() != want || box.Stderr() != "" {
			t.Errorf("stdout: %s\nstderr: %s", box.Stdout(), box.Stderr())
		}
	})
}

func TestRewrite(t *testing.T) {
	t.Parallel()
	box := Start(t, Reporter("initbox init --rewrite TERM:quit --rewrite 1:0 --rewrite RTMIN+3:USR2 --"))
	for _, sig := range []syscall.Signal{unix.SIGHUP, unix.SIGTERM} {
		box.Signal(sig)
	}
	box.Await(Got(unix.SIGQUIT)).Signal(37)
	if box.Await(Got(unix.SIGUSR2)); box.Stdout() != "ready\n"+Got(unix.SIGQUIT)+Got(unix.SIGUSR2) {
		t.Errorf("stdout: %s", box.Stdout())
	}
}

func TestGroup(t *testing.T) {
	Cases(t, map[string]bool{"on": true, "off": false}, func(t *testing.T, group bool) {
		box := Start(t, Shell(fmt.Sprint("initbox init --group=", group), `trap 'kill -USR2 $!' USR1; actor report "say ready" sleep & while :; do wait; done`))
		box.Signal(unix.SIGUSR1)
		if box.Await(Got(unix.SIGUSR2)); strings.Contains(box.Stdout(), Got(unix.SIGUSR1)) != group {
			t.Errorf("stdout: %s", box.Stdout())
		}
	})
}

// trapping is a shell that prints each of the signals, which are numbers.
func trapping(signals string) string {
	return `for n in ` + signals + `; do trap "echo got $n." $n; done; echo ready; while :; do read _; done`
}

func TestSignalsThatGoKeepsAreForwardedToo(t *testing.T) {
	Cases(t, map[string]string{"init": "init", "wrap": "wrap"}, func(t *testing.T, command string) {
		box := lab.Start(t, lab.Spec{Args: Shell("initbox "+command, trapping("23 27 34")), Nested: true}).Await("ready")
		for _, sig := range []syscall.Signal{unix.SIGURG, unix.SIGPROF, 34} {
			// The shell may be between two reads, and then runs its trap after the next line.
			box.Signal(sig)
			box.Until("it arrives", func() bool { box.Type("\n"); return strings.Contains(box.Stdout(), Got(sig)) })
		}
	})
}

// The runtime sends SIGURG to a goroutine that runs for 10 ms, as one does that tries 1,000 forks.
// If that were swallowed, the check would keep the loop from running.
func TestRuntimesOwnSIGURGIsNotForwarded(t *testing.T) {
	t.Parallel()
	setup, _ := lab.Limited(t, 1200, true)
	server := lab.NewServer(t, 200)
	args := Shell("initbox init --watch 1ms --min-age 0 --watch-failures 1000 --min-free-pids 1000 --http-timeout 1h --http "+server.URL, trapping("23 10"))
	box := lab.Start(t, lab.Spec{Args: args, Setup: setup}).Await("ready")
	box.Until("a check is over", func() bool { return server.Requests() >= 2 })
	box.Signal(unix.SIGUSR1)
	box.Until("it arrives", func() bool { box.Type("\n"); return strings.Contains(box.Stdout(), Got(unix.SIGUSR1)) })
	if strings.Contains(box.Stdout(), Got(unix.SIGURG)) {
		t.Errorf("stdout: %s", box.Stdout())
	}
}

func TestRealTimeSignalsQueueInOrderWithTheirValues(t *testing.T) {
	Cases(t, map[string]string{"init": "init", "wrap": "wrap"}, func(t *testing.T, command string) {
		const sig, count, fromSigqueue = 40, 1000, -1
		args := Argv("initbox "+command, "actor", "say ready", fmt.Sprint("dequeue ", sig, " ", count))
		box := lab.Start(t, lab.Spec{Args: args, Setup: protocol.Setup{Block: []int{sig}}}).Await("ready")
		var values []uint64
		for value := range uint64(count) {
			info := struct {
				number, errno, code, _, pid, uid int32
				value                            uint64
				_                                [96]byte
			}{number: sig, code: fromSigqueue, value: value}
			if _, _, errno := unix.Syscall(unix.SYS_RT_SIGQUEUEINFO, uintptr(box.PID()), sig, uintptr(unsafe.Pointer(&info))); errno != 0 {
				t.Fatal(errno)
			}
			values = append(values, value)
		}
		box.Wait().Exits(0).Prints(fmt.Sprintf("ready\n%v\n", values))
	})
}

// A thread that took a signal could be stuck in a system call, and never pass it on.
func TestNoThreadTakesASignal(t *testing.T) {
	Cases(t, map[string]string{"init": "init", "watchdog": "init --watch 1h", "wrap": "wrap"}, func(t *testing.T, command string) {
		box := Start(t, Argv("initbox "+command, "actor", "say ready", "sleep"), "GOMAXPROCS=16")
		box.Until("each thread blocks SIGTERM", func() bool {
			return !slices.ContainsFunc(ThreadIDs(t, box.PID()), func(thread string) bool {
				var blocked uint64
				_, _ = fmt.Sscanf(lab.Status(lab.Number(thread))["SigBlk"], "%x", &blocked)
				return blocked>>(unix.SIGTERM-1)&1 == 0
			})
		})
	})
}

func TestFloodCrowdsOutNeitherAStopNorADeath(t *testing.T) {
	t.Parallel()
	const sig, count = 40, 5000
	args := Argv("initbox init actor", "exit-on 15 7", "orphans 1", "say ready", fmt.Sprint("dequeue ", sig, " ", count), "say all came", "sleep")
	box := lab.Start(t, lab.Spec{Args: args, Setup: protocol.Setup{Block: []int{sig}}}).Await("ready")
	// All of them wait in the kernel, which is faster than they can be passed on.
	flood := func(last syscall.Signal) {
		box.Signal(unix.SIGSTOP)
		for range count {
			box.Signal(sig)
		}
		box.Signal(unix.SIGCONT)
		box.Signal(last)
	}
	flood(0)
	box.Await("all came")
	flood(unix.SIGTERM)
	box.Wait().Exits(7)
}

func TestLastingFloodHoldsNoStopBack(t *testing.T) {
	Cases(t, map[string]string{"init": "init", "wrap": "wrap"}, func(t *testing.T, command string) {
		// The kernel counts queued signals for each user, so this one has a user of its own.
		const sig, mostQueued, user = 35, 20_000, 3535
		box := lab.Start(t, lab.Spec{
			Args:  Shell("initbox "+command, `trap '' 35; trap 'exit 7' TERM; echo ready; read _`),
			Setup: protocol.Setup{UID: user, Limits: map[int]uint64{unix.RLIMIT_SIGPENDING: mostQueued}},
		}).Await("ready")
		pidfd, err := unix.PidfdOpen(box.PID(), 0)
		lab.Must(t, err)
		defer unix.Close(pidfd)
		flood := func() {
			for range mostQueued {
				_ = sys.SignalProcess(pidfd, sig) // It fails once the container has ended.
			}
		}
		var senders sync.WaitGroup
		var over atomic.Bool
		defer senders.Wait()
		defer over.Store(true)
		for range 4 { // So that the queue stays full while one of them is off its processor.
			senders.Go(func() {
				for !over.Load() {
					flood()
				}
			})
		}
		flood()
		box.Signal(unix.SIGTERM)
		box.Wait().Exits(7)
	})
}

func TestFullSignalQueue(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	full := protocol.Setup{Limits: map[int]uint64{unix.RLIMIT_SIGPENDING: 0}}
	for _, command := range []string{"initbox init", "initbox wrap", "initbox entrypoint --hooks /bin/true", lab.Link(t, "tini") + " -p SIGUSR1 --"} {
		box := lab.Start(t, lab.Spec{Args: Argv(command, "actor", "exit-on 15 7", "say ready", "sleep"), Setup: full}).Await("ready")
		box.Signal(unix.SIGTERM)
		box.Wait().Exits(7)
	}
	lab.Run(t, lab.Spec{Args: Argv("initbox entrypoint --user 1234 echo ran"), Setup: full}).Exits(125).Prints("").Says("cannot become 1234", "ulimit -i")
}

func TestSIGCONTCloseBehindSIGTSTPIsNeverOvertaken(t *testing.T) {
	Cases(t, map[string]string{"init": "initbox init", "wrap": "initbox wrap", "dumb-init": ""}, func(t *testing.T, command string) {
		if command == "" {
			command = lab.Link(t, "dumb-init")
		}
		// The job has a process group of its own under a living parent, or the kernel would not stop it.
		box := lab.Start(t, lab.Spec{Args: Argv("initbox init " + command + " cat")})
		box.Type("ready\n")
		job := box.Await("ready").Processes()[0].PID
		for try := range 200 {
			lab.Must(t, unix.Kill(job, unix.SIGTSTP))
			for from := time.Now(); time.Since(from) < time.Duration(try%50)*2*time.Microsecond; {
				continue
			}
			lab.Must(t, unix.Kill(job, unix.SIGCONT))
			box.Type(fmt.Sprintf("<%d>\n", try))
			box.Await(fmt.Sprintf("<%d>", try))
		}
		box.CloseInput()
		box.Wait().Exits(0)
	})
}

// "make stress" does the same 20,000 times.
func TestSIGTERMAtEachMomentOfStartUp(t *testing.T) {
	Cases(t, lab.StartPaths, func(t *testing.T, path lab.StartPath) { path.Disturb(t, "interrupt-starts", 40) })
}

func TestSIGTSTPAndSIGCONTAtEachMomentOfStartUp(t *testing.T) {
	Cases(t, map[string]string{"init": "init", "wrap": "wrap"}, func(t *testing.T, name string) {
		lab.StartPaths[name].Disturb(t, "suspend-starts", 100)
	})
}
