package init_test

import (
	"testing"
	"time"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

func TestLeftoversGetSIGTERMAndTime(t *testing.T) {
	BothRoles(t, func(t *testing.T, nested bool) {
		for _, script := range []string{
			Leaving("./tidy", "exit 3"),
			Leaving("setsid ./tidy", "exit 3"),
			Leaving("./tidy", "kill -STOP $!; exit 3"),
		} {
			spec := lab.Spec{Args: Shell("initbox init --grace "+Forever, script), Dir: lab.Dir(t, Leftovers), Nested: nested}
			lab.Run(t, spec).Exits(3).Prints("done\n")
		}
	})
}

func TestParentsAreEndedFirst(t *testing.T) {
	Cases(t, map[string]string{"init": "init", "wrap": "wrap --linger 0 --allow-cut"}, func(t *testing.T, command string) {
		lab.Run(t, lab.Spec{Args: Shell("initbox "+command+" --grace "+Forever, Leaving("./app", "")), Dir: lab.Dir(t, Leftovers)}).Exits(0).Prints("helped\ndone\n")
	})
}

func TestChildOfAParentThatStaysGetsHalfTheGrace(t *testing.T) {
	t.Parallel()
	const grace = 8 * time.Second
	began := time.Now()
	lab.Run(t, lab.Spec{Args: Shell("initbox init --grace "+grace.String(), Leaving("./parent", "exit 3")), Dir: lab.Dir(t, Leftovers)}).Exits(3).Prints("done\n")
	if time.Since(began) < grace/2 {
		t.Errorf("it ended after %v", time.Since(began))
	}
}

func TestFilterIsKnownByWhatItReads(t *testing.T) {
	// Each sort writes nothing until its input ends, which a leftover holds open.
	Cases(t, map[string]string{"as its input": "sort -n <f", "by name": "sort -n f"}, func(t *testing.T, filter string) {
		script := "mkfifo f; " + filter + " & exec >f; sleep 1000 & seq 3"
		lab.Run(t, lab.Spec{Args: Shell("initbox init", script), Dir: lab.Dir(t, nil)}).Exits(0).Prints("1\n2\n3\n")
	})
}

func TestLeftoversGetSIGKILLAfterGrace(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Dir: lab.Dir(t, Leftovers)})
	box.Run(Shell("initbox init --grace 100ms", Leaving("./stuck", "exit 3"))...).Exits(3).Says("warning: sent SIGKILL to PID ", " sleep: still running after SIGTERM")
	box.IsEmpty()
}

func TestFiltersGetToPassOnTheLastLines(t *testing.T) {
	lab.Need(t, "bash")
	Cases(t, map[string]string{"init": "init", "wrap": "wrap"}, func(t *testing.T, command string) {
		// sort writes nothing until its input ends, which the leftover holds open.
		const script = `mkfifo set; exec 2> >(exec >&2; echo >set; exec sort); read _ <set; sleep 1000 >/dev/null & echo last words >&2`
		lab.Run(t, lab.Spec{Args: Argv("initbox "+command+" bash -c", script), Dir: lab.Dir(t, nil)}).Exits(0).Says("last words")
	})
}

func TestNoLeftoversNoWait(t *testing.T) {
	BothRoles(t, func(t *testing.T, nested bool) {
		lab.Run(t, lab.Spec{Args: Argv("initbox init --grace "+Forever, "actor", "orphans 20"), Nested: nested}).Exits(0)
	})
}

func TestWithoutProcTheGroupIsEnded(t *testing.T) {
	Cases(t, map[string]protocol.Setup{"no /proc": {NoProc: true}, "the host's /proc": {HostProc: true}}, func(t *testing.T, setup protocol.Setup) {
		drain := func(nested bool, leftover string) lab.Result {
			args := Shell("initbox init --grace "+Forever, Leaving(leftover, ""))
			return lab.Run(t, lab.Spec{Args: args, Setup: setup, Nested: nested, Dir: lab.Dir(t, Leftovers)}).Exits(0).Prints("done\n")
		}
		drain(true, "./tidy").Says("signalled as a group", "/proc is not mounted")
		drain(false, "setsid ./tidy").Never("initbox:") // PID 1 can signal the whole container.
	})
}

func TestOnlyOurDescendantsAreTouched(t *testing.T) {
	Cases(t, map[string]string{"init": "init", "wrap": "wrap"}, func(t *testing.T, command string) {
		box := lab.Serve(t, lab.Spec{})
		// One stranger shares our process group, and one is even our child, from before the exec.
		box.Run(Shell("", `exec >/dev/null 2>&1; sleep 1000 & (sleep 1000 & exec initbox `+command+` sh -c 'tail -f /dev/null & :')`)...).Exits(0)
		box.Until("both strangers run", func() bool { return box.Count(lab.Alive("sleep")) == 2 })
		if left := box.Processes(); len(left) != 2 {
			t.Errorf("left: %v", left)
		}
	})
}

func TestOrphansLiveWhileTheWorkloadDoes(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --grace 0 --")})
	box.Run(Shell("", "sleep 1000 >/dev/null 2>&1 &")...)
	box.Do("orphans 100", "nap 100")
	box.Until("the orphan runs", func() bool { return box.Count(lab.Alive("sleep")) == 1 })
}
