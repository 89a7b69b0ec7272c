package e2e

import (
	"testing"
	"time"

	"initbox/e2e/lab"
	"initbox/e2e/protocol"
)

// leftovers are programs that say "done" once they have had SIGTERM and the time to clean up.
var leftovers = map[string]string{
	"tidy*":  script + `trap 'sleep 0.1 && echo done; exit' TERM; echo >"$1"; while :; do sleep 0.01; done 2>/dev/null`,
	"stuck*": script + `trap '' TERM; echo >"$1"; exec sleep 1000`,
	// This one needs its child in order to shut down.
	"app*":    script + `trap 'sleep 0.2; kill -0 $! && [ ! -e hit ] && echo helped; exit' TERM; ./helper "$1" & wait`,
	"helper*": script + `trap 'mkdir hit; echo done; exit' TERM; echo >"$1"; while :; do sleep 0.01; done 2>/dev/null`,
	// This one outlives SIGTERM, and leaves only when its child has.
	"parent*": script + `trap : TERM; ./tidy "$1" & until wait; do :; done`,
}

// leaving is a script that starts a leftover, waits until that is set, and then does the rest.
func leaving(leftover, rest string) string {
	return "mkfifo set; " + leftover + " set & read _ <set; " + rest
}

func TestLeftoversGetSIGTERMAndTime(t *testing.T) {
	bothRoles(t, func(t *testing.T, nested bool) {
		for _, script := range []string{
			leaving("./tidy", "exit 3"),
			leaving("setsid ./tidy", "exit 3"),
			leaving("./tidy", "kill -STOP $!; exit 3"),
		} {
			spec := lab.Spec{Args: shell("initbox init --grace "+forever, script), Dir: lab.Dir(t, leftovers), Nested: nested}
			lab.Run(t, spec).Exits(3).Prints("done\n")
		}
	})
}

func TestParentsAreEndedFirst(t *testing.T) {
	cases(t, map[string]string{"init": "init", "wrap": "wrap --linger 0 --allow-cut"}, func(t *testing.T, command string) {
		lab.Run(t, lab.Spec{Args: shell("initbox "+command+" --grace "+forever, leaving("./app", "")), Dir: lab.Dir(t, leftovers)}).Exits(0).Prints("helped\ndone\n")
	})
}

func TestChildOfAParentThatStaysGetsHalfTheGrace(t *testing.T) {
	t.Parallel()
	const grace = 8 * time.Second
	began := time.Now()
	lab.Run(t, lab.Spec{Args: shell("initbox init --grace "+grace.String(), leaving("./parent", "exit 3")), Dir: lab.Dir(t, leftovers)}).Exits(3).Prints("done\n")
	if time.Since(began) < grace/2 {
		t.Errorf("it ended after %v", time.Since(began))
	}
}

func TestFilterIsKnownByWhatItReads(t *testing.T) {
	// Each sort writes nothing until its input ends, which a leftover holds open.
	cases(t, map[string]string{"as its input": "sort -n <f", "by name": "sort -n f"}, func(t *testing.T, filter string) {
		script := "mkfifo f; " + filter + " & exec >f; sleep 1000 & seq 3"
		lab.Run(t, lab.Spec{Args: shell("initbox init", script), Dir: lab.Dir(t, nil)}).Exits(0).Prints("1\n2\n3\n")
	})
}

func TestLeftoversGetSIGKILLAfterGrace(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Dir: lab.Dir(t, leftovers)})
	box.Run(shell("initbox init --grace 100ms", leaving("./stuck", "exit 3"))...).Exits(3).Says("warning: sent SIGKILL to PID ", " sleep: still running after SIGTERM")
	box.IsEmpty()
}

func TestFiltersGetToPassOnTheLastLines(t *testing.T) {
	lab.Need(t, "bash")
	cases(t, map[string]string{"init": "init", "wrap": "wrap"}, func(t *testing.T, command string) {
		// sort writes nothing until its input ends, which the leftover holds open.
		const script = `mkfifo set; exec 2> >(exec >&2; echo >set; exec sort); read _ <set; sleep 1000 >/dev/null & echo last words >&2`
		lab.Run(t, lab.Spec{Args: argv("initbox "+command+" bash -c", script), Dir: lab.Dir(t, nil)}).Exits(0).Says("last words")
	})
}

func TestNoLeftoversNoWait(t *testing.T) {
	bothRoles(t, func(t *testing.T, nested bool) {
		lab.Run(t, lab.Spec{Args: argv("initbox init --grace "+forever, "actor", "orphans 20"), Nested: nested}).Exits(0)
	})
}

func TestWithoutProcTheGroupIsEnded(t *testing.T) {
	cases(t, map[string]protocol.Setup{"no /proc": {NoProc: true}, "the host's /proc": {HostProc: true}}, func(t *testing.T, setup protocol.Setup) {
		drain := func(nested bool, leftover string) lab.Result {
			args := shell("initbox init --grace "+forever, leaving(leftover, ""))
			return lab.Run(t, lab.Spec{Args: args, Setup: setup, Nested: nested, Dir: lab.Dir(t, leftovers)}).Exits(0).Prints("done\n")
		}
		drain(true, "./tidy").Says("signalled as a group", "/proc is not mounted")
		drain(false, "setsid ./tidy").Never("initbox:") // PID 1 can signal the whole container.
	})
}

func TestOnlyOurDescendantsAreTouched(t *testing.T) {
	cases(t, map[string]string{"init": "init", "wrap": "wrap"}, func(t *testing.T, command string) {
		box := lab.Serve(t, lab.Spec{})
		// One stranger shares our process group, and one is even our child, from before the exec.
		box.Run(shell("", `exec >/dev/null 2>&1; sleep 1000 & (sleep 1000 & exec initbox `+command+` sh -c 'tail -f /dev/null & :')`)...).Exits(0)
		box.Until("both strangers run", func() bool { return box.Count(lab.Alive("sleep")) == 2 })
		if left := box.Processes(); len(left) != 2 {
			t.Errorf("left: %v", left)
		}
	})
}

func TestOrphansLiveWhileTheWorkloadDoes(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Args: argv("initbox init --grace 0 --")})
	box.Run(shell("", "sleep 1000 >/dev/null 2>&1 &")...)
	box.Do("orphans 100", "nap 100")
	box.Until("the orphan runs", func() bool { return box.Count(lab.Alive("sleep")) == 1 })
}
