package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"initbox/e2e/lab"
	"initbox/e2e/protocol"
)

func TestStatusIsTheWorkloads(t *testing.T) {
	bothRoles(t, func(t *testing.T, nested bool) {
		for script, status := range map[string]int{"exit 0": 0, "exit 42": 42, "exit 255": 255, "kill -KILL $$": 137, "kill -TERM $$": 143} {
			lab.Run(t, lab.Spec{Args: shell("initbox init --", script), Nested: nested}).Exits(status).Quietly()
		}
	})
}

func TestOKExit(t *testing.T) {
	t.Parallel()
	for script, status := range map[string]int{"exit 3": 0, "kill $$": 0, "exit 4": 4} {
		run(t, shell("initbox init --ok-exit 3 --ok-exit 143", script)).Exits(status)
	}
}

func TestOrphansAreReaped(t *testing.T) {
	bothRoles(t, func(t *testing.T, nested bool) {
		box := lab.Serve(t, lab.Spec{Args: argv("initbox init --"), Nested: nested})
		for _, step := range []string{"orphans 1", "orphans 2000", "orphans 3"} { // Calm, a storm, and calm again.
			box.Do(step)
			box.Until("no zombie is left", func() bool { return box.Count(lab.Zombie) == 0 })
		}
	})
}

func TestZombiesFromBeforeTheExecAreReaped(t *testing.T) {
	t.Parallel()
	box := start(t, shell("", `actor "siblings 5"; exec initbox init actor "say ready" sleep`))
	box.Until("no zombie is left", func() bool { return box.Count(lab.Zombie) == 0 })
}

// forwardable is spelled out here, since the product's own list is what is under test.
func forwardable() (signals []syscall.Signal) {
	for sig := syscall.Signal(1); sig <= 64; sig++ {
		if !slices.Contains([]syscall.Signal{unix.SIGKILL, unix.SIGSTOP, unix.SIGCHLD, unix.SIGURG, unix.SIGPROF, 32, 33, 34}, sig) {
			signals = append(signals, sig)
		}
	}
	return signals
}

func got(sig syscall.Signal) string { return fmt.Sprintf("got %d.\n", sig) }

// reporter is a workload that prints each signal.
func reporter(words string) []string { return argv(words, "actor", "report", "say ready", "sleep") }

func TestEverySignalIsForwardedOnce(t *testing.T) {
	bothRoles(t, func(t *testing.T, nested bool) {
		box := lab.Start(t, lab.Spec{Args: reporter("initbox init --"), Nested: nested}).Await("ready")
		want := "ready\n"
		for _, sig := range forwardable() {
			box.Signal(sig)
			box.Await(got(sig))
			want += got(sig)
		}
		if box.Stdout() != want || box.Stderr() != "" {
			t.Errorf("stdout: %s\nstderr: %s", box.Stdout(), box.Stderr())
		}
	})
}

func TestRewrite(t *testing.T) {
	t.Parallel()
	box := start(t, reporter("initbox init --rewrite TERM:quit --rewrite 1:0 --rewrite RTMIN+3:USR2 --"))
	for _, sig := range []syscall.Signal{unix.SIGHUP, unix.SIGTERM} {
		box.Signal(sig)
	}
	box.Await(got(unix.SIGQUIT)).Signal(37)
	if box.Await(got(unix.SIGUSR2)); box.Stdout() != "ready\n"+got(unix.SIGQUIT)+got(unix.SIGUSR2) {
		t.Errorf("stdout: %s", box.Stdout())
	}
}

func TestGroup(t *testing.T) {
	cases(t, map[string]bool{"on": true, "off": false}, func(t *testing.T, group bool) {
		box := start(t, shell(fmt.Sprint("initbox init --group=", group), `trap 'kill -USR2 $!' USR1; actor report "say ready" sleep & while :; do wait; done`))
		box.Signal(unix.SIGUSR1)
		if box.Await(got(unix.SIGUSR2)); strings.Contains(box.Stdout(), got(unix.SIGUSR1)) != group {
			t.Errorf("stdout: %s", box.Stdout())
		}
	})
}

func TestStopDelay(t *testing.T) {
	t.Parallel()
	box := start(t, reporter("initbox init --verbose --stop-delay "+forever))
	box.Signal(unix.SIGTERM)
	box.Await("holding SIGTERM back").Signal(unix.SIGUSR1)
	if box.Await(got(unix.SIGUSR1)); strings.Contains(box.Stdout(), got(unix.SIGTERM)) {
		t.Fatal("the first SIGTERM was not held back")
	}
	box.Signal(unix.SIGTERM)
	box.Await(got(unix.SIGTERM))

	const delay = 300 * time.Millisecond
	box = start(t, argv("initbox init --stop-delay "+delay.String(), "actor", "say ready", "sleep"))
	sent := time.Now()
	box.Signal(unix.SIGTERM)
	if box.Wait().Exits(143); time.Since(sent) < delay {
		t.Errorf("it came after %v", time.Since(sent))
	}
}

func TestStopTimeout(t *testing.T) {
	cases(t, map[string]string{"alone": "", "after a delay": "--stop-delay 50ms", "after a rewrite": "--rewrite TERM:QUIT"}, func(t *testing.T, flags string) {
		box := start(t, reporter("initbox init --stop-timeout 100ms "+flags))
		box.Signal(unix.SIGTERM)
		box.Wait().Exits(137).Says("sending SIGKILL")
	})
}

// Until the runtime has installed its handlers, the kernel discards a signal to PID 1, as it does
// for any init. From then on none may be lost. The sweep follows the start, however long it takes.
func TestSIGTERMAtEachMomentOfStartUp(t *testing.T) {
	cases(t, map[string]string{"init": "init", "entrypoint": "entrypoint --hooks /bin/true", "wrap": "wrap"}, func(t *testing.T, command string) {
		statuses := map[int]int{}
		for pause := time.Duration(0); statuses[0] < 5; pause += 20*time.Microsecond + pause/20 {
			box := lab.Start(t, lab.Spec{Args: argv("initbox "+command, "actor", "exit-on 15 0", "sleep")})
			for !catchesSIGTERM(box.PID()) && !box.Ended() {
				continue
			}
			for from := time.Now(); time.Since(from) < pause; {
				continue
			}
			box.Signal(unix.SIGTERM)
			result := box.Wait()
			// 2 is the runtime's own answer, in the instant before main.
			if statuses[result.Status]++; !slices.Contains([]int{0, 2, 143}, result.Status) || strings.Contains(result.Stderr, "goroutine") {
				t.Fatalf("after %v: status %d, %s", pause, result.Status, result.Stderr)
			}
		}
		t.Log(statuses)
	})
}

func catchesSIGTERM(pid int) bool {
	var caught uint64
	status := lab.Status(pid)
	_, _ = fmt.Sscanf(status["SigCgt"], "%x", &caught)
	return status["Name"] == "initbox" && caught&(1<<(unix.SIGTERM-1)) != 0
}

func TestWorkloadInheritsWhatItWouldWithoutUs(t *testing.T) {
	cases(t, map[string]string{"init": "init", "entrypoint": "entrypoint", "wrap": "wrap"}, func(t *testing.T, command string) {
		_, extra := pipe(t)
		spec := lab.Spec{
			Env:   argv("GOMAXPROCS=64 B=2 GODEBUG=madvdontneed=1 A=1 GOGC=50 EMPTY= odd.name=\xff"),
			Dir:   lab.Dir(t, nil),
			Files: []*os.File{extra, nil, extra},
			Setup: protocol.Setup{
				Ignore: []int{int(unix.SIGHUP), int(unix.SIGINT), int(unix.SIGTSTP), int(unix.SIGTTOU)},
				Block:  []int{int(unix.SIGUSR1), int(unix.SIGWINCH), 40},
			},
		}
		const setUp = `ulimit -Sn 200; umask 027; exec "$@"`
		for _, probe := range [][]string{
			argv("env"), argv("pwd"), argv("ls /proc/self/fd"), argv("cat /proc/self/limits"), argv("grep -E ^(Sig[BI]|Umask) /proc/self/status"),
		} {
			// The shell sets the limit that Go would raise, but clears the signal mask and sorts the rest.
			for _, launcher := range [][]string{nil, {"sh", "-c", setUp, "sh"}} {
				spec.Args = slices.Concat(launcher, probe)
				want := lab.Run(t, spec).Exits(0).Stdout
				spec.Args = slices.Concat(launcher, argv("initbox "+command), probe)
				lab.Run(t, spec).Exits(0).Quietly().Prints(want)
			}
		}
	})
}

func TestThreadsAreFewAndConstant(t *testing.T) {
	cases(t, map[string]string{"one processor": "GOMAXPROCS=1", "256": "GOMAXPROCS=256", "eager collector": "GOGC=1"}, func(t *testing.T, variable string) {
		box := lab.Serve(t, lab.Spec{Args: argv("initbox init --watch 5ms --"), Env: argv(variable)})
		box.Do("orphans 500")
		if status := lab.Status(box.PID()); status["Threads"] != "8" || status["Name"] != "initbox" {
			t.Errorf("%s threads, named %s", status["Threads"], status["Name"])
		}
	})
}

func TestFullCgroup(t *testing.T) {
	bothLimits(t, func(t *testing.T, hidden bool) {
		const limit = 60
		setup, cgroup := lab.Limited(t, limit, hidden)
		box := lab.Start(t, lab.Spec{Setup: setup, Args: argv("initbox init --verbose --grace 50ms --",
			"actor", "report", "fill siblings", "say ready", "read", "fill", "say full again", "read", "exit 42")}).Await("ready")
		if cgroup.Tasks() != limit {
			t.Fatalf("%d tasks", cgroup.Tasks())
		}
		threads := threadIDs(t, box.PID())
		for _, sig := range forwardable() {
			box.Signal(sig)
			box.Await(got(sig))
		}
		for _, p := range box.Processes()[1:11] {
			lab.Must(t, unix.Kill(p.PID, unix.SIGKILL))
		}
		box.Until("ten are reaped", func() bool { return cgroup.Tasks() == limit-10 })
		box.Type("\n")
		if box.Await("full again"); !slices.Equal(threads, threadIDs(t, box.PID())) {
			t.Error("the threads have changed")
		}
		box.Type("\n")
		box.Wait().Exits(42)
	})
}

func threadIDs(t *testing.T, pid int) (ids []string) {
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	lab.Must(t, err)
	for _, entry := range entries {
		ids = append(ids, entry.Name())
	}
	return ids
}

func TestUnusableStandardError(t *testing.T) {
	cases(t, map[string]func(*testing.T, *lab.Spec){
		"closed": func(_ *testing.T, spec *lab.Spec) { spec.Close = []int{2} },
		"without a reader": func(t *testing.T, spec *lab.Spec) {
			var read *os.File
			read, spec.Stderr = pipe(t)
			lab.Must(t, read.Close())
		},
		"stalled": func(t *testing.T, spec *lab.Spec) { spec.Stderr = stalledPipe(t) },
	}, func(t *testing.T, spoil func(*testing.T, *lab.Spec)) {
		spec := lab.Spec{Args: argv("initbox init --verbose actor report", "orphans 500", "say ready", "read", "exit 7")}
		spoil(t, &spec)
		box := lab.Start(t, spec).Await("ready")
		box.Until("no zombie is left", func() bool { return box.Count(lab.Zombie) == 0 })
		box.Signal(unix.SIGWINCH)
		box.Await(got(unix.SIGWINCH)).Type("\n")
		box.Wait().Exits(7).Prints("ready\n" + got(unix.SIGWINCH)) // And no SIGPIPE of our own.
	})
}

func stalledPipe(t *testing.T) *os.File {
	_, write := pipe(t)
	size, err := unix.FcntlInt(write.Fd(), unix.F_GETPIPE_SZ, 0)
	lab.Must(t, err)
	_, err = write.Write(make([]byte, size))
	lab.Must(t, err)
	return write
}

func TestIdleInitSleeps(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Args: argv("initbox init --")})
	box.Do("orphans 500") // After a storm it must stop polling.
	box.Until("it no longer wakes", func() bool {
		before := lab.Wakeups(box.PID())
		box.Do("nap 200")
		return lab.Wakeups(box.PID()) == before
	})
}
