package init_test

import (
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

func TestStatusIsTheWorkloads(t *testing.T) {
	BothRoles(t, func(t *testing.T, nested bool) {
		for script, status := range map[string]int{"exit 0": 0, "exit 42": 42, "exit 255": 255, "kill -KILL $$": 137, "kill -TERM $$": 143} {
			lab.Run(t, lab.Spec{Args: Shell("initbox init --", script), Nested: nested}).Exits(status).Quietly()
		}
	})
}

func TestOKExit(t *testing.T) {
	t.Parallel()
	for script, status := range map[string]int{"exit 3": 0, "kill $$": 0, "exit 4": 4} {
		Run(t, Shell("initbox init --ok-exit 3 --ok-exit 143", script)).Exits(status)
	}
}

func TestOrphansAreReaped(t *testing.T) {
	BothRoles(t, func(t *testing.T, nested bool) {
		box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --"), Nested: nested})
		for _, step := range []string{"orphans 1", "orphans 2000", "orphans 3"} { // Calm, a storm, and calm again.
			box.Do(step)
			box.Until("no zombie is left", func() bool { return box.Count(lab.Zombie) == 0 })
		}
	})
}

func TestZombiesFromBeforeTheExecAreReaped(t *testing.T) {
	t.Parallel()
	box := Start(t, Shell("", `actor "siblings 5"; exec initbox init actor "say ready" sleep`))
	box.Until("no zombie is left", func() bool { return box.Count(lab.Zombie) == 0 })
}

func TestWorkloadInheritsWhatItWouldWithoutUs(t *testing.T) {
	Cases(t, map[string]string{"init": "init", "entrypoint": "entrypoint", "wrap": "wrap"}, func(t *testing.T, command string) {
		_, extra := Pipe(t)
		spec := lab.Spec{
			Env:   Argv("GOMAXPROCS=64 B=2 GODEBUG=madvdontneed=1 A=1 GOGC=50 EMPTY= odd.name=\xff"),
			Dir:   lab.Dir(t, nil),
			Files: []*os.File{extra, nil, extra},
			Setup: protocol.Setup{
				Ignore: []int{int(unix.SIGHUP), int(unix.SIGINT), int(unix.SIGTSTP), int(unix.SIGTTOU)},
				Block:  []int{int(unix.SIGUSR1), int(unix.SIGWINCH), 40},
			},
		}
		const setUp = `ulimit -Sn 200; umask 027; exec "$@"`
		for _, probe := range [][]string{
			Argv("env"), Argv("pwd"), Argv("ls /proc/self/fd"), Argv("cat /proc/self/limits"), Argv("grep -E ^(Sig[BI]|Umask) /proc/self/status"),
		} {
			// The shell sets the limit that Go would raise, but clears the signal mask and sorts the rest.
			for _, launcher := range [][]string{nil, {"sh", "-c", setUp, "sh"}} {
				spec.Args = slices.Concat(launcher, probe)
				want := lab.Run(t, spec).Exits(0).Stdout
				spec.Args = slices.Concat(launcher, Argv("initbox "+command), probe)
				lab.Run(t, spec).Exits(0).Quietly().Prints(want)
			}
		}
	})
}

func TestThreadsAreFewAndConstant(t *testing.T) {
	Cases(t, map[string]string{
		"one processor": "GOMAXPROCS=1", "8": "GOMAXPROCS=8", "256": "GOMAXPROCS=256", "eager collector": "GOGC=1",
	}, func(t *testing.T, variable string) {
		for command, most := range map[string]int{"init": 5, "init --watch 5ms": 6, "wrap": 5} {
			if variable != "GOMAXPROCS=1" { // With many processors the runtime starts more, and ending those takes one.
				most++
			}
			box := lab.Serve(t, lab.Spec{Args: Argv("initbox " + command + " --"), Env: Argv(variable)})
			box.Until("the surplus has gone", func() bool { return len(ThreadIDs(t, box.PID())) <= most })
			before := ThreadIDs(t, box.PID())
			if box.Do("orphans 200"); !slices.Equal(before, ThreadIDs(t, box.PID())) {
				t.Errorf("%s: the threads have changed", command)
			}
		}
	})
}

func TestWorkloadAloneHoldsWhatWasPassed(t *testing.T) {
	Cases(t, map[string]string{
		"init": "initbox init", "entrypoint": "initbox entrypoint --hooks /bin/true", "wrap": "initbox wrap", "tini": "tini", "dumb-init": "dumb-init",
	}, func(t *testing.T, command string) {
		if command == "tini" || command == "dumb-init" {
			command = lab.Link(t, command)
		}
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		lab.Must(t, err)
		socket, err := listener.File()
		lab.Must(t, err)
		const workload = `[ "$LISTEN_PID" = $$ ] && exec 3<&- && echo ready; read _`
		box := lab.Start(t, lab.Spec{Args: append(Argv(command+" -- sh -c"), workload), Env: Argv("LISTEN_PID=1 LISTEN_FDS=1"), Files: []*os.File{socket}})
		lab.Must(t, errors.Join(listener.Close(), socket.Close()))
		box.Await("ready").Until("the address is free", func() bool {
			again, err := net.Listen("tcp", listener.Addr().String())
			return err == nil && again.Close() == nil
		})
		Run(t, Argv(command+" -- printenv LISTEN_PID"), "LISTEN_PID=77").Exits(0).Prints("77\n")
	})
}

func TestParentDeathSignalSurvivesAChangeOfUser(t *testing.T) {
	t.Parallel()
	lab.Need(t, "setpriv")
	lab.NeedRoot(t)
	box := Start(t, Shell("", `sh -c 'setpriv --pdeathsig USR1 initbox entrypoint --grace 1 --user 1234 actor report "say ready" sleep & read _'; sleep 1000`))
	box.Type("\n")
	if box.Await(Got(unix.SIGUSR1)); box.Stdout() != "ready\n"+Got(unix.SIGUSR1) {
		t.Errorf("stdout: %s", box.Stdout())
	}
}

func TestTinisParentDeathSignalReplacesTheInheritedOne(t *testing.T) {
	t.Parallel()
	lab.Need(t, "setpriv")
	box := Start(t, Shell("", `sh -c 'setpriv --pdeathsig KILL `+lab.Link(t, "tini")+` -s -p SIGUSR1 -- actor report "say ready" sleep & read _'; sleep 1000`))
	box.Type("\n")
	box.Await(Got(unix.SIGUSR1))
}

func TestPlainGoBuildWarnsThatTheInheritedParentDeathSignalStays(t *testing.T) {
	t.Parallel()
	lab.Need(t, "setpriv")
	tini := lab.Dir(t, map[string]string{"tini": "-> " + PlainGoBuild(t)}) + "/tini"
	Run(t, Shell("", "setpriv --pdeathsig KILL "+tini+" -s -p SIGUSR1 -- true; exit")).Exits(0).Says("may still send SIGKILL", "CGO_ENABLED=0")
}

// A server takes any task that has the number in its stale PID file for itself, still running.
func TestWorkloadsPIDIsNoThreadsInAnotherStart(t *testing.T) {
	t.Parallel()
	const report = `echo $$ $(ls /proc/1/task)`
	var workloads, threads []string
	for _, variable := range Argv("GOMAXPROCS=1 GOMAXPROCS=2 GOMAXPROCS=64") {
		for _, command := range []string{"init", "init --watch 1h", "entrypoint --watch 1h --hooks /bin/true"} {
			for range 5 {
				ids := strings.Fields(Run(t, Shell("initbox "+command, report), variable).Exits(0).Stdout)
				workloads, threads = append(workloads, ids[0]), append(threads, ids[1:]...)
			}
		}
	}
	if slices.ContainsFunc(workloads, func(pid string) bool { return slices.Contains(threads, pid) }) {
		t.Errorf("the workloads were %v, and the threads %v", workloads, threads)
	}
}

// With cgo the runtime has a template thread from the start, and counts a thread that is not there.
func TestPlainGoBuildHasItsThreadsBeforeTheCgroupIsFull(t *testing.T) {
	t.Parallel()
	plain := PlainGoBuild(t)
	setup, cgroup := lab.Limited(t, 60, true)
	args := Argv(plain+" init --verbose --watch 1ms --min-age 0 --watch-failures off --min-free-pids 32 --max-age git:1ms",
		"actor", "fill", "say ready", "read", "exit 42")
	box := lab.Start(t, lab.Spec{Setup: setup, Args: args, Env: Argv("GOMAXPROCS=1")}).Await("ready")
	cgroup.Set("pids.max", 1) // The workload misses the PIDs that a trial had borrowed.
	const budgetWithCgo = 7
	if threads := ThreadIDs(t, box.PID()); len(threads) < budgetWithCgo {
		t.Errorf("the threads are %v", threads)
	}
	box.Await("still failing after 4 checks").Type("\n")
	box.Wait().Exits(42)
}

func TestFullCgroup(t *testing.T) {
	BothLimits(t, func(t *testing.T, hidden bool) {
		const limit = 60
		setup, cgroup := lab.Limited(t, limit, hidden)
		box := lab.Start(t, lab.Spec{Setup: setup, Args: Argv("initbox init --verbose --grace 50ms --",
			"actor", "report", "fill siblings", "say ready", "read", "fill", "say full again", "read", "exit 42")}).Await("ready")
		if cgroup.Tasks() != limit {
			t.Fatalf("%d tasks", cgroup.Tasks())
		}
		threads := ThreadIDs(t, box.PID())
		for _, sig := range Forwardable() {
			box.Signal(sig)
			box.Await(Got(sig))
		}
		for _, p := range box.Processes()[1:11] {
			lab.Must(t, unix.Kill(p.PID, unix.SIGKILL))
		}
		box.Until("ten are reaped", func() bool { return cgroup.Tasks() == limit-10 })
		box.Type("\n")
		if box.Await("full again"); !slices.Equal(threads, ThreadIDs(t, box.PID())) {
			t.Error("the threads have changed")
		}
		box.Type("\n")
		box.Wait().Exits(42)
	})
}

func TestUnusableStandardError(t *testing.T) {
	Cases(t, map[string]func(*testing.T, *lab.Spec){
		"closed": func(_ *testing.T, spec *lab.Spec) { spec.Close = []int{2} },
		"without a reader": func(t *testing.T, spec *lab.Spec) {
			var read *os.File
			read, spec.Stderr = Pipe(t)
			lab.Must(t, read.Close())
		},
		"stalled": func(t *testing.T, spec *lab.Spec) { spec.Stderr = StalledPipe(t) },
	}, func(t *testing.T, spoil func(*testing.T, *lab.Spec)) {
		spec := lab.Spec{Args: Argv("initbox init --verbose actor report", "orphans 500", "say ready", "read", "exit 7")}
		spoil(t, &spec)
		box := lab.Start(t, spec).Await("ready")
		box.Until("no zombie is left", func() bool { return box.Count(lab.Zombie) == 0 })
		box.Signal(unix.SIGWINCH)
		box.Await(Got(unix.SIGWINCH)).Type("\n")
		box.Wait().Exits(7).Prints("ready\n" + Got(unix.SIGWINCH)) // And no SIGPIPE of our own.
	})
}

func TestIdleInitSleeps(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --")})
	box.Do("orphans 500")
	box.Until("it no longer wakes", func() bool {
		before := lab.Wakeups(box.PID())
		box.Do("nap 200")
		return lab.Wakeups(box.PID()) == before
	})
}

// An orphan holds its PID until it is reaped, so an init that is slow to reap fails the workload's forks.
func TestStormOfOrphansFailsNoForkWithFewPIDsFree(t *testing.T) {
	setup, cgroup := lab.Limited(t, 100, true)
	const storm = `echo ready; read _; i=0; while [ $((i += 1)) -le 500 ]; do (/bin/true &); done; echo done`
	box := lab.Start(t, lab.Spec{Args: Shell("initbox init", storm), Setup: setup}).Await("ready")
	// Above the workload's priority, a busy machine cannot keep the init from its turn.
	for _, thread := range ThreadIDs(t, box.PID()) {
		lab.Must(t, unix.Setpriority(unix.PRIO_PROCESS, lab.Number(thread), -10))
	}
	cgroup.Set("pids.max", cgroup.Tasks()+16)
	box.Type("\n")
	box.Wait().Exits(0).Prints("ready\ndone\n").Quietly()
}
