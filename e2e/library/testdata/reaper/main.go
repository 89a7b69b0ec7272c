// Importer uses package reaper as a stranger's program would. Its first argument names a scenario,
// and the others are the command that the scenario runs.
package main

import (
	"fmt"
	"math"
	_ "net" // As in most programs, this turns cgo on in a plain "go build".
	"os"
	"syscall"
	"time"

	"initbox/healthz"
	"initbox/reaper"
)

// forever is the longest time that an option can hold.
const forever = time.Duration(math.MaxInt64)

func main() {
	if os.Getenv("ANNOUNCE") != "" {
		fmt.Println("main begins")
	}
	if once := os.Getenv("ONCE"); once != "" && os.Mkdir(once, 0o700) != nil {
		return // The work has been done before.
	}
	r, err := reaper.New()
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	scenarios[os.Args[1]](r, reaper.Command{Args: os.Args[2:], Env: os.Environ()})
}

func show(status int, err error) { fmt.Println(status, err) }

func showError(err error) { show(reaper.ExitStatus(err), err) }

func shell(script string) reaper.Command { return reaper.Command{Args: []string{"sh", "-c", script}} }

// startInEachWay prints four lines, unless Exec succeeds.
func startInEachWay(r *reaper.Reaper, cmd reaper.Command) {
	show(r.Run(cmd, reaper.Options{}))
	show(r.Wrap(cmd, reaper.WrapOptions{}))
	showError(r.RunHook(reaper.Hook{Command: cmd}))
	showError(r.Exec(cmd))
}

// callEachMethod prints seven errors, if r cannot be used.
func callEachMethod(r *reaper.Reaper, cmd reaper.Command) {
	work := func() error { return nil }
	r.StopOn(syscall.SIGQUIT)
	r.StopAs(reaper.Options{})
	r.Limit(syscall.RLIMIT_CORE, syscall.Rlimit{})
	r.Orphans()
	r.EndedByMaxAge()
	showError(r.CheckInterrupted())
	showError(r.Await(work))
	showError(r.AwaitBeforeRun(reaper.Options{}, work))
	startInEachWay(r, cmd)
	r.Drain(0)
}

var scenarios = map[string]func(*reaper.Reaper, reaper.Command){
	"each way":    startInEachWay,
	"nil env":     func(r *reaper.Reaper, cmd reaper.Command) { startInEachWay(r, reaper.Command{Args: cmd.Args}) },
	"zero reaper": func(_ *reaper.Reaper, cmd reaper.Command) { callEachMethod(new(reaper.Reaper), cmd) },
	"nil reaper":  func(_ *reaper.Reaper, cmd reaper.Command) { callEachMethod(nil, cmd) },
	"busy reaper": func(r *reaper.Reaper, cmd reaper.Command) {
		showError(r.Await(func() error {
			callEachMethod(r, cmd)
			return nil
		}))
	},
	"nil work": func(r *reaper.Reaper, _ reaper.Command) {
		showError(r.Await(nil))
		showError(r.AwaitBeforeRun(reaper.Options{}, nil))
	},
	"bad options": func(r *reaper.Reaper, cmd reaper.Command) {
		for _, options := range []reaper.Options{
			{Watchdog: reaper.Watchdog{Interval: time.Nanosecond}},
			{StopSignal: 65},
			{ParentDeathSignal: -1},
			{Rewrites: map[syscall.Signal]syscall.Signal{syscall.SIGTERM: 99}},
			{MaxAge: map[string]time.Duration{"": time.Second}},
			{Leftovers: 3},
		} {
			show(r.Run(cmd, options))
		}
	},
	"bad stop signal for a hook": func(r *reaper.Reaper, cmd reaper.Command) {
		r.StopAs(reaper.Options{StopSignal: 99, Rewrites: map[syscall.Signal]syscall.Signal{syscall.SIGUSR1: 99}})
		showError(r.RunHook(reaper.Hook{Command: cmd}))
		r.Drain(0)
	},
	"start failure": func(r *reaper.Reaper, cmd reaper.Command) {
		show(r.Run(cmd, reaper.Options{StartFailure: func(error) int { return 2 }}))
	},
	"second new": func(first *reaper.Reaper, cmd reaper.Command) {
		second, err := reaper.New()
		fmt.Println(first == second, err)
		show(second.Run(cmd, reaper.Options{}))
	},
	"endless grace": func(r *reaper.Reaper, cmd reaper.Command) {
		show(r.Run(cmd, reaper.Options{Grace: forever}))
	},
	"run after a stopped run": func(r *reaper.Reaper, cmd reaper.Command) {
		show(r.Run(shell("kill $PPID; exec sleep 1000"), reaper.Options{}))
		show(r.Run(cmd, reaper.Options{Group: true, Grace: time.Hour}))
	},
	"run after a wrap": func(r *reaper.Reaper, cmd reaper.Command) {
		const leavesSleep = `sleep 1000 >/dev/null & until [ "$(cat /proc/$!/comm)" = sleep ]; do :; done`
		show(r.Wrap(shell(leavesSleep), reaper.WrapOptions{Keep: []string{"sleep"}}))
		show(r.Run(cmd, reaper.Options{}))
	},
	"wrap among other steps": func(r *reaper.Reaper, cmd reaper.Command) {
		showError(r.RunHook(reaper.Hook{Command: shell("echo hook")}))
		show(r.Wrap(shell("echo first"), reaper.WrapOptions{}))
		show(r.Wrap(cmd, reaper.WrapOptions{Grace: forever, Keep: []string{"a \"b\"\n\xff", "tail"}}))
		show(r.Run(shell("echo last"), reaper.Options{}))
	},
	"warn of orphans": func(r *reaper.Reaper, cmd reaper.Command) {
		show(r.Run(cmd, reaper.Options{WarnOfOrphans: true}))
	},
	"long check": func(r *reaper.Reaper, cmd reaper.Command) {
		monitor, err := healthz.NewMonitor(healthz.Options{MinFreePIDs: 500}, healthz.Service{})
		if err != nil {
			panic(err)
		}
		checkOnce := func() error {
			_ = monitor.Check()
			select {}
		}
		show(r.Run(cmd, reaper.Options{Leftovers: reaper.Abandon, Watchdog: reaper.Watchdog{Interval: time.Nanosecond, Check: checkOnce}}))
	},
}
