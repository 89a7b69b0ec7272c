package health_test

import (
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

func TestWatchdogWorksWhenNoPIDIsFree(t *testing.T) {
	BothLimits(t, func(t *testing.T, hidden bool) {
		setup, _ := lab.Limited(t, 80, hidden)
		log := lab.Dir(t, nil) + "/log"
		// The workload exits 0 on SIGTERM.
		args := Argv("initbox init --watch 50ms --min-age 0 --termination-log "+log, "actor", "exit-on 15 0", "leak 100 1")
		lab.Run(t, lab.Spec{Setup: setup, Args: args}).Exits(123).Says("warning: watchdog: check failed (1 of 3)", "after 3 failed checks")
		lab.Contains(t, lab.Read(t, log), "watchdog", "only 0 PIDs free", "zombies", "actor")
	})
}

func TestWatchdogKillsAWorkloadThatIgnoresIt(t *testing.T) {
	t.Parallel()
	args := Argv("initbox init --watch 10ms --min-age 0 --watch-failures 1 --max-zombies 2 --grace 50ms --ok-exit 137 --stop-delay "+Forever, "actor", "report", "zombies 3", "sleep")
	Run(t, args).Exits(123).Says("3 zombies (limit 2)", "SIGKILL")
}

func TestWatchdogWarnsOfTheFirstFailureAndOfRecovery(t *testing.T) {
	t.Parallel()
	server := lab.NewServer(t, http.StatusOK)
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --watch 5ms --watch-failures 1000000 --http-timeout " + Forever + " --http " + server.URL + " --")})
	rounds := func() {
		before := server.Requests()
		box.Until("it has done some rounds", func() bool { return server.Requests() > before+3 })
	}
	if rounds(); box.Stderr() != "" {
		t.Errorf("while healthy: %s", box.Stderr())
	}
	server.Answer(http.StatusServiceUnavailable)
	rounds()
	server.Answer(http.StatusOK)
	box.Await("healthy again").CloseInput()
	if result := box.Wait().Exits(0).Says("status 503"); strings.Count(result.Stderr, "initbox: warning: ") != 2 {
		t.Errorf("stderr: %s", result.Stderr)
	}
}

func TestSlowCheckHoldsUpNothing(t *testing.T) {
	t.Parallel()
	server := lab.NewServer(t, lab.Hang)
	box := Start(t, Argv("initbox init --watch 1ms --http-timeout "+Forever+" --http "+server.URL, "actor", "say ready", "read", "orphans 100", "say done", "sleep"))
	box.Until("a check is under way", func() bool { return server.Requests() == 1 })
	box.Type("\n")
	box.Await("done").Until("no zombie is left", func() bool { return box.Count(lab.Zombie) == 0 })
	box.Signal(unix.SIGTERM)
	box.Wait().Exits(143)
}

func TestWatchdogStandsDownAtShutdown(t *testing.T) {
	t.Parallel()
	box := Start(t, Argv("initbox init --watch 1ms --min-age 0 --watch-failures 1 --max-zombies 0 actor report", "say ready", "read", "zombies 1", "nap 500", "exit 4"))
	box.Signal(unix.SIGTERM)
	box.Await(Got(unix.SIGTERM)).Type("\n")
	box.Wait().Exits(4).Quietly()
}

func TestWatchdogThroughVariablesAlone(t *testing.T) {
	t.Parallel()
	spec := ScratchImage(t, map[string]string{"dev/termination-log": "", "sbin/tini": "-> /bin/initbox"})
	spec.Args, spec.Env = Argv("/sbin/tini -- actor", "zombies 3", "sleep"), append(spec.Env, "INITBOX_WATCH=10ms", "INITBOX_MIN_AGE=0", "INITBOX_MAX_ZOMBIES=2")
	lab.Run(t, spec).Exits(123)
	lab.Contains(t, lab.Read(t, spec.Root+"/dev/termination-log"), "3 zombies (limit 2)")
}

func TestWatchdogThatCannotWorkIsRefusedBeforeTheStart(t *testing.T) {
	t.Parallel()
	lab.Run(t, lab.Spec{Args: Argv("initbox init --watch 1 echo ran"), Setup: protocol.Setup{NoProc: true}}).Exits(125).Prints("").Says("/proc")
}

// The check is hung in its request, the log in a write, and a deadline is pending, all at once.
func TestWorstCaseNeedsNoNewThread(t *testing.T) {
	Cases(t, map[string]string{"one processor": "GOMAXPROCS=1", "256": "GOMAXPROCS=256"}, func(t *testing.T, variable string) {
		setup, cgroup := lab.Limited(t, 200, true)
		server := lab.NewServer(t, lab.Hang)
		args := Argv("initbox init --verbose --watch 1ms --stop-delay 1h --grace 50ms --http-timeout 1h --http "+server.URL,
			"actor", "report", "say ready", "read", "storm 300", "fill", "say full", "read", "exit 42")
		box := lab.Start(t, lab.Spec{Setup: setup, Args: args, Env: Argv(variable), Stderr: StalledPipe(t)}).Await("ready")
		box.Until("a check is under way", func() bool { return server.Requests() == 1 })
		box.Signal(unix.SIGTERM)
		box.Type("\n")
		box.Await("full")
		cgroup.Set("pids.max", 1) // So that nothing that is given back can be had again.
		for _, sig := range Forwardable() {
			box.Signal(sig)
			box.Await(Got(sig))
		}
		box.Type("\n")
		box.Wait().Exits(42)
	})
}

func TestWatchdogWorksWithNoPIDFreeAndAStalledLog(t *testing.T) {
	t.Parallel()
	setup, _ := lab.Limited(t, 60, true)
	args := Argv("initbox init --verbose --watch 50ms --min-age 0 --grace 100ms actor report", "leak 100 1")
	lab.Run(t, lab.Spec{Setup: setup, Args: args, Stderr: StalledPipe(t)}).Exits(123)
}

func TestExitInMidTrialLeavesNoZombies(t *testing.T) {
	t.Parallel()
	setup, _ := lab.Limited(t, 1000, true)
	box := lab.Serve(t, lab.Spec{Setup: setup})
	for range 5 { // Nearly all of the watchdog's time goes on the trial.
		box.Run(Argv("initbox init --watch 1ms --min-age 0 --min-free-pids 300 sleep 0.05")...).Exits(0)
		box.IsEmpty()
	}
}
