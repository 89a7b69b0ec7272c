package init_test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	. "initbox/e2e/internal/shorthand"
)

func TestStopDelay(t *testing.T) {
	t.Parallel()
	box := Start(t, Reporter("initbox init --verbose --stop-delay "+Forever))
	box.Signal(unix.SIGTERM)
	box.Await("holding SIGTERM back").Signal(unix.SIGUSR1)
	if box.Await(Got(unix.SIGUSR1)); strings.Contains(box.Stdout(), Got(unix.SIGTERM)) {
		t.Fatal("the first SIGTERM was not held back")
	}
	box.Signal(unix.SIGTERM)
	box.Await(Got(unix.SIGTERM))

	const delay = 300 * time.Millisecond
	box = Start(t, Argv("initbox init --stop-delay "+delay.String(), "actor", "say ready", "sleep"))
	sent := time.Now()
	box.Signal(unix.SIGTERM)
	if box.Wait().Exits(143); time.Since(sent) < delay {
		t.Errorf("it came after %v", time.Since(sent))
	}
}

func TestStopTimeout(t *testing.T) {
	Cases(t, map[string]string{"alone": "", "after a delay": "--stop-delay 50ms", "after a rewrite": "--rewrite TERM:QUIT"}, func(t *testing.T, flags string) {
		box := Start(t, Reporter("initbox init --stop-timeout 100ms "+flags))
		box.Signal(unix.SIGTERM)
		box.Wait().Exits(137).Says("sending SIGKILL")
	})
}

// stopSignals are those of nginx, httpd, haproxy, postgres and systemd.
var stopSignals = map[string]syscall.Signal{"QUIT": unix.SIGQUIT, "WINCH": unix.SIGWINCH, "USR1": unix.SIGUSR1, "INT": unix.SIGINT, "RTMIN+3": 37}

func TestStopSignalIsHeldBackAndTimed(t *testing.T) {
	Cases(t, stopSignals, func(t *testing.T, sig syscall.Signal) {
		box := Start(t, Reporter(fmt.Sprintf("initbox init --verbose --stop-signal %d --stop-delay 1h --stop-timeout 100ms", sig)))
		box.Signal(sig)
		box.Await("holding SIG").Signal(unix.SIGHUP)
		if box.Await(Got(unix.SIGHUP)); strings.Contains(box.Stdout(), Got(sig)) {
			t.Fatal("it was not held back")
		}
		box.Signal(sig)
		name := t.Name()[strings.LastIndex(t.Name(), "/")+1:]
		box.Wait().Exits(137).Says("warning: actor (PID ", " of SIG"+name+"; sending SIGKILL")
	})
}

// A server closes its port when it is told to stop, and then finishes its requests.
func TestWatchdogLeavesAGracefulStopAlone(t *testing.T) {
	Cases(t, map[string]string{"told": "--stop-signal QUIT", "not told": ""}, func(t *testing.T, flag string) {
		server := lab.NewServer(t, http.StatusOK)
		words := "initbox init --watch 5ms --watch-failures 1 --http-timeout 1h --stop-timeout 1h --http " + server.URL + " " + flag
		box := Start(t, Argv(words, "actor", "report", "say ready", "read", "nap 300", "exit 0"))
		box.Until("the server has passed", func() bool { return server.Requests() > 1 })
		box.Signal(unix.SIGQUIT)
		box.Await(Got(unix.SIGQUIT))
		if server.Answer(http.StatusServiceUnavailable); flag == "" {
			box.Await(Got(unix.SIGTERM)).Type("\n")
			box.Wait().Exits(123).Says("it had been sent SIGQUIT", "--stop-signal")
		} else {
			box.Type("\n")
			box.Wait().Exits(0).Quietly().Never(Got(unix.SIGTERM))
		}
	})
}

func TestWatchdogSendsTheStopSignalOnceAndWaitsTheLongerTime(t *testing.T) {
	Cases(t, map[string]string{"timeout": "--grace 0 --stop-timeout 1h", "grace": "--grace 1h --stop-timeout 1ms"}, func(t *testing.T, flags string) {
		const words = "initbox init --watch 10ms --min-age 0 --watch-failures 1 --max-zombies 0 --stop-signal INT "
		box := lab.Start(t, lab.Spec{Args: Argv(words+flags, "actor", "report", "zombies 1", "read", "nap 200", "say clean")}).Await(Got(unix.SIGINT))
		box.Await(Got(unix.SIGCONT))
		box.Signal(unix.SIGINT) // As kubelet does when its own probe fails too.
		box.Signal(unix.SIGWINCH)
		box.Await(Got(unix.SIGWINCH)).Type("\n")
		box.Wait().Exits(123).Shows("clean").Never("SIGKILL", Got(unix.SIGTERM))
		if strings.Count(box.Stdout(), Got(unix.SIGINT)) != 1 {
			t.Errorf("stdout: %s", box.Stdout())
		}
	})
}

func TestWorkerThatOutlivesItsMasterKeepsTheStopTimeout(t *testing.T) {
	t.Parallel()
	box := Start(t, Shell("initbox init --grace 1ms --stop-timeout 1h", SlowWorker+" & wait"))
	box.Signal(unix.SIGTERM)
	box.Wait().Exits(143).Prints("ready\nTERM\nclean\n").Quietly()
}

// The script has no exec, so its death leaves a master whose child is in the middle of a task.
func TestChildOfAMasterThatIsStoppingKeepsMostOfTheStopTimeout(t *testing.T) {
	t.Parallel()
	const master = `sh -c 'trap "echo stopping" TERM; (sleep 7 && echo task done) & echo ready; wait; wait' & wait`
	box := Start(t, Shell("initbox init --grace 1s --stop-timeout 12s", master))
	box.Signal(unix.SIGTERM)
	box.Wait().Exits(143).Prints("ready\nstopping\ntask done\n")
}

func TestNobodyIsAskedTwice(t *testing.T) {
	Cases(t, map[string]func(*testing.T) []string{
		"--group": func(*testing.T) []string { return Shell("initbox init --group --grace 1h", SlowWorker+" & wait") },
		"hook": func(t *testing.T) []string {
			return Argv(WithHooks(t, map[string]string{"1.sh": SlowWorker + " & wait"}) + "--grace 1h true")
		},
		"dumb-init": func(t *testing.T) []string {
			return Shell("actor -- "+lab.Link(t, "dumb-init"), SlowWorker+" & wait")
		},
	}, func(t *testing.T, args func(*testing.T) []string) {
		// The reader at the end keeps the container until the worker has gone.
		box := Start(t, append(Shell("", `"$@" 2>&1 | cat`), append([]string{"sh"}, args(t)...)...))
		for _, p := range box.Processes() {
			if p.Name == "initbox" || p.Name == "dumb-init" {
				lab.Must(t, unix.Kill(p.PID, unix.SIGTERM))
			}
		}
		if result := box.Wait().Shows("clean"); strings.Count(result.Stdout, "TERM\n") != 1 {
			t.Errorf("stdout: %s", result.Stdout)
		}
	})
}

func TestAnyStopSignalEndsAHook(t *testing.T) {
	Cases(t, stopSignals, func(t *testing.T, sig syscall.Signal) {
		hooks := WithHooks(t, map[string]string{"1.sh": "echo ready; exec sleep 1000", "2.sh": "echo late"})
		box := lab.Start(t, lab.Spec{Args: Argv(fmt.Sprintf("%s --stop-signal %d echo late", hooks, sig)), Dir: lab.Dir(t, nil)}).Await("ready")
		box.Signal(sig)
		box.Wait().Exits(128 + int(sig)).Says("the workload was not started").Never("late")
	})
}

func TestInitBelowAnInitObeysNoVariableAgain(t *testing.T) {
	Cases(t, map[string]string{"directly": "exec", "below a script": ""}, func(t *testing.T, exec string) {
		env := Argv("INITBOX_STOP_DELAY=1ms INITBOX_WATCH=1h INITBOX_REWRITE=HUP:USR1 INITBOX_MAX_AGE=git:1h INITBOX_GRACE=1s")
		Run(t, Shell("initbox init --", exec+" initbox init -- env"), env...).Exits(0).
			Shows("INITBOX_GRACE").Never("INITBOX_STOP_DELAY", "INITBOX_WATCH", "INITBOX_REWRITE", "INITBOX_MAX_AGE")
	})
}
