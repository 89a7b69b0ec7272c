package wrap_test

import (
	"strings"
	"testing"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

// plugin is a caller like Argo CD's plugin server, as a PID 1 that does not reap.
func plugin(t *testing.T) *lab.Box {
	return lab.Serve(t, lab.Spec{Dir: lab.Dir(t, Leftovers), Env: Argv("HOME=" + lab.Dir(t, nil))})
}

func TestWrapLeavesNothing(t *testing.T) {
	Cases(t, map[string]string{
		"background":        "sleep 1000" + Detached + "&",
		"double fork":       "( (sleep 1000" + Detached + "&) &)",
		"setsid":            "setsid sleep 1000" + Detached + "&",
		"ignores SIGTERM":   Leaving("./stuck"+Detached, ""),
		"stopped":           Leaving("./tidy"+Detached, "kill -STOP $!"),
		"zombies":           "actor 'orphans 5'",
		"respawns":          "(trap '' TERM; while :; do sleep 1000 & sleep 0.01; done)" + Detached + "&",
		"hops PIDs":         "actor hop" + Detached,
		"holds only stderr": "sleep 1000 >/dev/null &",
	}, func(t *testing.T, script string) {
		box := plugin(t)
		box.Run(Shell("initbox wrap --grace 100ms --linger "+Forever, script+"\necho whole; exit 3")...).Exits(3).Prints("whole\n").Never("cut short")
		box.IsEmpty()
	})
}

func TestWrapIsTransparent(t *testing.T) {
	t.Parallel()
	box := plugin(t)
	input := strings.Repeat("all of it\x00\r\n", 100_000)
	result := box.Call(protocol.Call{Args: Shell("initbox wrap --grace "+Forever+" --linger "+Forever, "tee copy; cat copy >&2; exit 2"), Stdin: input})
	if result.Status != 2 || result.Stdout != input || result.Stderr != input {
		t.Errorf("status %d, %d and %d bytes of %d", result.Status, len(result.Stdout), len(result.Stderr), len(input))
	}
	box.Run(Shell("initbox wrap", "kill -KILL $$")...).Exits(137).Quietly()
	box.IsEmpty()
}

func TestWrapForwardsEverySignal(t *testing.T) {
	t.Parallel()
	box := lab.Start(t, lab.Spec{Args: Reporter("initbox wrap"), Nested: true}).Await("ready")
	for _, sig := range Forwardable() {
		box.Signal(sig)
		box.Await(Got(sig))
	}
}

func TestWrapAtATerminal(t *testing.T) {
	t.Parallel()
	lab.Need(t, "bash")
	box := lab.Start(t, lab.Spec{Args: Argv("bash --norc -i"), Terminal: true, Env: Argv("PS1=prompt> TERM=dumb")}).Await("prompt>")
	box.Type("initbox wrap actor report 'say set up' read\n")
	box.Await("set up\r").Type(CtrlC)
	box.Await("got 2.").Resize(30, 100)
	box.Await("got 28.").Type("\n")
	box.Until("wrap ends", func() bool { return len(box.Processes()) == 0 })

	box.Type("initbox wrap sleep 1000\n")
	box.Until("sleep runs", func() bool { return box.Count(lab.Alive("sleep")) == 1 })
	box.Type(CtrlZ)
	box.Await("Stopped").Type("fg\n")
	box.Until("all go on", func() bool { return box.Count(func(p lab.Process) bool { return p.State == 'T' }) == 0 })
	box.Type(CtrlC)
	box.Until("wrap ends", func() bool { return len(box.Processes()) == 0 })
	box.Type("exit\n")
	if result := box.Wait().Exits(130); strings.Count(result.Stdout, "got 2.") != 1 {
		t.Errorf("Ctrl-C did not arrive once: %s", result.Stdout)
	}
}

func TestWrapTimeoutNamesWhatRan(t *testing.T) {
	t.Parallel()
	box := plugin(t)
	box.Run(Shell("initbox wrap --timeout 2s --grace 50ms", "trap '' TERM; tail -f /dev/null & sleep 1000")...).Exits(124).Prints("").Says("did not finish in 2s", " tail", " sleep")
	box.IsEmpty()
}

func TestWrapOnAShebangLineAndInAShim(t *testing.T) {
	t.Parallel()
	const body = "\nsleep 1000" + Detached + "& echo \"$#:$1\""
	dir := lab.Dir(t, map[string]string{
		"plugin*":     "#!" + lab.Bin + "/initbox wrap --timeout 50s -- /bin/sh" + body,
		"by-link*":    "#!" + lab.Link(t, "initbox-wrap") + " --grace 1  /bin/sh -e" + body,
		"shim/git*":   Script + `exec initbox wrap -- ` + lab.Which(t, "git") + ` "$@"`,
		"looped/git*": Script + `exec initbox wrap -- git "$@"`,
	})
	box := plugin(t)
	box.Run(dir+"/plugin", "a b").Exits(0).Prints("1:a b\n")
	box.Run(dir+"/by-link", "a b").Exits(0).Prints("1:a b\n")
	box.Run(Shell("", "PATH="+dir+"/shim:$PATH git --version")...).Exits(0).Shows("git version")
	box.Run(Shell("", "PATH="+dir+"/looped:$PATH git --version")...).Exits(125).Says("full path")
	box.IsEmpty()
}

func TestWrapInsideAWrapIsNoShimThatWrapsItself(t *testing.T) {
	t.Parallel()
	Run(t, Argv("initbox wrap --timeout 1h -- initbox wrap -- echo ran")).Exits(0).Prints("ran\n").Quietly()
}

func TestScriptThatWrapsItselfOnceRunsUnderWrap(t *testing.T) {
	t.Parallel()
	self := lab.Dir(t, map[string]string{"self*": Script + `[ -n "$WRAPPED" ] || WRAPPED=1 exec initbox wrap -- "$0"; echo ran`}) + "/self"
	Run(t, Argv("initbox wrap -- "+self)).Exits(0).Prints("ran\n").Quietly()
}

func TestThousandRunsLeaveTheTaskCountWhereItBegan(t *testing.T) {
	t.Parallel()
	setup, cgroup := lab.Limited(t, 1000, false)
	box := lab.Serve(t, lab.Spec{Setup: setup})
	box.Do("sleepers 3 bystander")
	before := cgroup.Tasks()
	const twentyAtATime = `for i in $(seq 20); do
		for j in $(seq 10); do initbox wrap sh -c 'sleep 1000 >/dev/null & (true &); echo .' || echo failed; done &
	done; wait`
	for range 5 {
		box.Run(Shell("", twentyAtATime)...).Exits(0).Quietly().Prints(strings.Repeat(".\n", 200))
	}
	if cgroup.Tasks() != before || box.Count(lab.Alive("bystander")) != 3 {
		t.Errorf("%d tasks, %d before: %v", cgroup.Tasks(), before, box.Processes())
	}
}

func TestWrapEndsATreeThatHasTakenEveryPID(t *testing.T) {
	t.Parallel()
	setup, _ := lab.Limited(t, 100, true)
	box := lab.Serve(t, lab.Spec{Setup: setup})
	box.Run(Argv("initbox wrap --grace 50ms actor", "fill siblings", "exit 3")...).Exits(3).Says("sent SIGKILL")
	box.IsEmpty()
}

// Under unshare or nsenter, the caller's process group has no number in our PID namespace.
func TestWrapWhenTheCallersGroupIsOutOfSight(t *testing.T) {
	t.Parallel()
	lab.Need(t, "unshare")
	const script = `setsid sleep 1000 >/dev/null & cut -d' ' -f5 /proc/$$/stat`
	Run(t, append(Shell("unshare --pid --fork --mount-proc", `initbox wrap sh -c "$0"; grep -ls sleep /proc/[0-9]*/comm; :`), script)).Exits(0).Quietly().Prints("0\n")
}

func TestScriptSharesTheCallersGroupOnlyAtATerminal(t *testing.T) {
	Cases(t, map[string]bool{"terminal": true, "none": false}, func(t *testing.T, terminal bool) {
		// Only /dev/tty leads to the terminal, as when git asks for a password in a pipeline.
		const script = `group='cut -d" " -f5 /proc/$$/stat'; sh -c "$group"; initbox wrap sh -c "$group" </dev/null 2>&1 | cat`
		box := lab.Start(t, lab.Spec{Args: Shell("", script), Terminal: terminal})
		if groups := strings.Fields(box.Wait().Exits(0).Stdout); len(groups) != 2 || (groups[0] == groups[1]) != terminal {
			t.Errorf("groups: %v", groups)
		}
	})
}

func TestKeeperIsOneTask(t *testing.T) {
	t.Parallel()
	box := Start(t, Argv("initbox wrap actor", "say ready", "sleep"))
	if keeper := box.Processes()[0]; keeper.Name != "initbox-keeper" || keeper.Threads != 1 {
		t.Errorf("%v has %d threads", keeper, keeper.Threads)
	}
}
