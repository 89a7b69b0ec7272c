// Importer uses package reaper as a stranger's program would. Its first argument names a scenario,
// and the others are the command that the scenario runs.
package main

import (
	"fmt"
	"math"
	_ "net" // As in most programs, this turns cgo on in a plain "go build".
	"os"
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
	showError(r.SetUp(reaper.Options{}).RunHook(reaper.Hook{Command: cmd, Name: "sh"}))
	showError(r.SetUp(reaper.Options{}).Exec(cmd))
}

var scenarios = map[string]func(*reaper.Reaper, reaper.Command){
	"each way": startInEachWay,
	"nil env":  func(r *reaper.Reaper, cmd reaper.Command) { startInEachWay(r, reaper.Command{Args: cmd.Args}) },
	"as dumb-init": func(r *reaper.Reaper, cmd reaper.Command) {
		show(r.Run(cmd, reaper.Options{Mode: reaper.Mode{Like: reaper.DumbInit}}))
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
		showError(r.SetUp(reaper.Options{}).RunHook(reaper.Hook{Command: shell("echo hook")}))
		show(r.Wrap(shell("echo first"), reaper.WrapOptions{}))
		show(r.Wrap(cmd, reaper.WrapOptions{Grace: forever, Keep: []string{"a \"b\"\n\xff", "tail"}}))
		show(r.Run(shell("echo last"), reaper.Options{}))
	},
	"warn of orphans": func(r *reaper.Reaper, cmd reaper.Command) {
		show(r.Run(cmd, reaper.Options{Mode: reaper.Mode{WarnOfOrphans: true}}))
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
		watchdog := reaper.Watchdog{Interval: time.Nanosecond, Check: checkOnce}
		show(r.Run(cmd, reaper.Options{Mode: reaper.Mode{Like: reaper.Tini, Subreaper: true}, GraceIsDefault: true, Watchdog: watchdog}))
	},
}
