package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"initbox/e2e/lab"
	"initbox/e2e/protocol"
)

// plugin is a caller like Argo CD's plugin server, as a PID 1 that does not reap.
func plugin(t *testing.T) *lab.Box {
	return lab.Serve(t, lab.Spec{Dir: lab.Dir(t, leftovers), Env: argv("HOME=" + lab.Dir(t, nil))})
}

const detached = " >/dev/null 2>&1 "

func TestWrapLeavesNothing(t *testing.T) {
	cases(t, map[string]string{
		"background":        "sleep 1000" + detached + "&",
		"double fork":       "( (sleep 1000" + detached + "&) &)",
		"setsid":            "setsid sleep 1000" + detached + "&",
		"ignores SIGTERM":   leaving("./stuck"+detached, ""),
		"stopped":           leaving("./tidy"+detached, "kill -STOP $!"),
		"zombies":           "actor 'orphans 5'",
		"respawns":          "(trap '' TERM; while :; do sleep 1000 & sleep 0.01; done)" + detached + "&",
		"hops PIDs":         "actor hop" + detached,
		"holds only stderr": "sleep 1000 >/dev/null &",
	}, func(t *testing.T, script string) {
		box := plugin(t)
		box.Run(shell("initbox wrap --grace 100ms --linger "+forever, script+"\necho whole; exit 3")...).Exits(3).Prints("whole\n").Never("initbox")
		box.IsEmpty()
	})
}

func TestWrapEndsGPGAgentUnlessToldToKeepIt(t *testing.T) {
	lab.Need(t, "gpg-agent")
	cases(t, map[string]string{"without wrap": "", "wrap": "initbox wrap", "keep": "initbox wrap --keep other --keep gpg-agent"}, func(t *testing.T, wrap string) {
		box := plugin(t)
		box.Run(shell(wrap, gpgHome+"gpg-agent --daemon"+detached)...).Exits(0).Quietly()
		if alive := box.Count(lab.Alive("gpg-agent")); (alive == 0) != (wrap == "initbox wrap") {
			t.Errorf("left: %v", box.Processes())
		}
	})
}

func TestKeepSparesChildrenAndLongNamesButNeverTheScript(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Dir: lab.Dir(t, map[string]string{"a-daemon-with-a-long-name*": script + `sleep 1000 & echo >"$1"; wait`})})
	box.Run(shell("initbox wrap --keep a-daemon-with-a-long-name", leaving("./a-daemon-with-a-long-name"+detached, "tail -f /dev/null"+detached+"&"))...).Exits(0)
	if left := box.Processes(); len(left) != 2 || left[0].Name != "a-daemon-with-a" {
		t.Errorf("left: %v", left)
	}
	box.Run(argv("initbox wrap --keep tail --timeout 100ms tail -f /dev/null")...).Exits(124)
}

func TestWrapIsTransparent(t *testing.T) {
	t.Parallel()
	box := plugin(t)
	input := strings.Repeat("all of it\x00\r\n", 100_000)
	result := box.Call(protocol.Call{Args: shell("initbox wrap --grace "+forever+" --linger "+forever, "tee copy; cat copy >&2; exit 2"), Stdin: input})
	if result.Status != 2 || result.Stdout != input || result.Stderr != input {
		t.Errorf("status %d, %d and %d bytes of %d", result.Status, len(result.Stdout), len(result.Stderr), len(input))
	}
	box.Run(shell("initbox wrap", "kill -KILL $$")...).Exits(137).Quietly()
	box.IsEmpty()
}

func TestWrapForwardsEverySignal(t *testing.T) {
	t.Parallel()
	box := lab.Start(t, lab.Spec{Args: reporter("initbox wrap"), Nested: true}).Await("ready")
	for _, sig := range forwardable() {
		box.Signal(sig)
		box.Await(got(sig))
	}
}

func TestWrapAtATerminal(t *testing.T) {
	t.Parallel()
	lab.Need(t, "bash")
	box := lab.Start(t, lab.Spec{Args: argv("bash --norc -i"), Terminal: true, Env: argv("PS1=prompt> TERM=dumb")}).Await("prompt>")
	box.Type("initbox wrap actor report 'say set up' read\n")
	box.Await("set up\r").Type(ctrlC)
	box.Await("got 2.").Resize(30, 100)
	box.Await("got 28.").Type("\n")
	box.Until("wrap ends", func() bool { return len(box.Processes()) == 0 })

	box.Type("initbox wrap sleep 1000\n")
	box.Until("sleep runs", func() bool { return box.Count(lab.Alive("sleep")) == 1 })
	box.Type(ctrlZ)
	box.Await("Stopped").Type("fg\n")
	box.Until("all go on", func() bool { return box.Count(func(p lab.Process) bool { return p.State == 'T' }) == 0 })
	box.Type(ctrlC)
	box.Until("wrap ends", func() bool { return len(box.Processes()) == 0 })
	box.Type("exit\n")
	if result := box.Wait().Exits(130); strings.Count(result.Stdout, "got 2.") != 1 {
		t.Errorf("Ctrl-C did not arrive once: %s", result.Stdout)
	}
}

func TestWritersGetToFinish(t *testing.T) {
	lab.Need(t, "bash")
	cases(t, map[string]string{
		"background":           "(sleep 0.2; echo whole) &",
		"process substitution": "exec > >(sleep 0.2; cat); echo whole",
		"through a pipe":       "(exec 2>&-; sleep 0.2; echo whole) | cat &",
		"a writer's helper":    "(sh -c 'sleep 0.2; echo whole' >file; cat file) &",
		"another descriptor":   "(exec 9>&1 >/dev/null; sleep 0.2; echo whole >&9) &",
		"busy redirecting":     "(for ((i = 0; i < 30000; i++)); do : >/dev/null; done; echo whole) &",
		"under a non-writer":   "(sh -c 'sleep 0.2; echo whole' & exec sleep 1000 >/dev/null) &",
		"beside a daemon":      "sleep 1000 >/dev/null & (while kill -0 $! 2>/dev/null; do sleep 0.01; done; echo whole) &",
	}, func(t *testing.T, script string) {
		box := plugin(t)
		box.Run(argv("initbox wrap --linger "+forever+" bash -c", script)...).Exits(0).Prints("whole\n").Never("initbox")
		box.Run(argv("bash -c", `initbox wrap --linger `+forever+` bash -c "$0" >out && cat out`, script)...).Exits(0).Prints("whole\n")
		box.IsEmpty()
	})
}

func TestCutOutputIsNeverASuccess(t *testing.T) {
	t.Parallel()
	const holder = "echo part; sleep 1000 &"
	box := plugin(t)
	if !box.Call(protocol.Call{Args: shell("", holder), Patience: 200 * time.Millisecond}).Hung {
		t.Error("without wrap, the caller's pipe closed")
	}
	box = plugin(t)
	box.Run(shell("initbox wrap --linger 300ms", holder)...).Exits(124).Prints("part\n").Says("cut short", " sleep;")
	box.Run(shell("initbox wrap --linger 0", holder+" exit 3")...).Exits(3).Says("cut short")
	box.Run(shell("initbox wrap --linger 0 --allow-cut", holder)...).Exits(0).Says("warning")
	box.Run(shell("initbox wrap --linger "+forever+" --timeout 500ms --allow-cut", holder)...).Exits(124).Says("--timeout")
	box.Run(shell("initbox wrap --linger 100ms --grace 0", "actor hop")...).Exits(124)
	box.Run(shell("", "initbox wrap --linger "+forever+" sh -c '"+holder+"' >/dev/null")...).Exits(0).Quietly()
	box.IsEmpty()
}

func TestDaemonThatHidesItsFilesIsNoWriter(t *testing.T) {
	t.Parallel()
	lab.Need(t, "ssh-agent")
	lab.NeedRoot(t)
	dir := lab.Dir(t, nil)
	lab.Must(t, unix.Chmod(dir, 0o777))
	box := lab.Serve(t, lab.Spec{Setup: protocol.Setup{UID: 1234}})
	box.Run(shell("initbox wrap --linger "+forever, `eval "$(ssh-agent -a `+dir+`/agent)"`)...).Exits(0).Quietly()
	box.IsEmpty()
}

// hangingGit is a script whose git has a remote helper that waits on a socket for ever.
func hangingGit(t *testing.T) string {
	lab.Need(t, "git")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	dir := lab.Dir(t, nil)
	go func() {
		if connection, err := listener.Accept(); err == nil {
			_ = os.Mkdir(dir+"/connected", 0o700)
			_, _ = io.Copy(io.Discard, connection)
			_ = connection.Close()
		}
	}()
	return fmt.Sprintf(`(until [ -e %s/connected ]; do sleep 0.01; done; echo ready >&2) &
		exec git ls-remote http://%v/repo.git`, dir, listener.Addr())
}

func TestKilledWrapStillEndsTheTree(t *testing.T) {
	kill, term := int(unix.SIGKILL), int(unix.SIGTERM)
	cases(t, map[string][]protocol.Kill{
		"alone":           {{Signal: kill}},
		"with its group":  {{Signal: kill, Group: true}},
		"as Argo CD does": {{Signal: kill}, {Signal: term, Group: true}, {Signal: kill, Group: true}},
	}, func(t *testing.T, kills []protocol.Kill) {
		script := func() string { return leaving("setsid ./stuck", hangingGit(t)) }
		sick := plugin(t)
		sick.Call(protocol.Call{Args: shell("", script()), Kill: kills, Patience: 200 * time.Millisecond})
		sick.Until("something lives on without wrap", func() bool { return sick.Count(lab.Alive("sleep")) == 1 })

		box := plugin(t)
		// Call returns only once both pipes have closed.
		box.Call(protocol.Call{Args: shell("initbox wrap --grace 100ms --linger "+forever, script()), Kill: kills}).Exits(137)
		box.Until("only the dead keeper is left", func() bool { return fmt.Sprint(box.Processes()) == "[initbox-keeper(Z)]" })
	})
}

func TestHungRemoteHelperHoldsThePipesWithoutWrap(t *testing.T) {
	t.Parallel()
	box := plugin(t)
	box.Call(protocol.Call{Args: shell("", hangingGit(t)), Kill: []protocol.Kill{{Signal: int(unix.SIGKILL)}}, Patience: 200 * time.Millisecond})
	if box.Count(lab.Alive("git-remote-http")) != 1 {
		t.Errorf("left: %v", box.Processes())
	}
}

func TestKilledKeeperLeavesTheTreeToTheFront(t *testing.T) {
	t.Parallel()
	box := plugin(t)
	box.Run(shell("initbox wrap", "setsid sleep 1000 & kill -KILL $PPID; wait")...).Exits(137)
	box.IsEmpty()
}

func TestScriptStaysInTheCallersGroup(t *testing.T) {
	t.Parallel()
	const group = `cut -d' ' -f5 /proc/$$/stat`
	groups := strings.Fields(plugin(t).Run(shell("", group+`; initbox wrap sh -c "$(cat <<'END'`+"\n"+group+"\nEND\n)\"")...).Exits(0).Stdout)
	if len(groups) != 2 || groups[0] != groups[1] {
		t.Errorf("groups: %v", groups)
	}
}

func TestWrapTimeoutNamesWhatRan(t *testing.T) {
	t.Parallel()
	box := plugin(t)
	box.Run(shell("initbox wrap --timeout 2s --grace 50ms", "trap '' TERM; tail -f /dev/null & sleep 1000")...).Exits(124).Prints("").Says("did not finish in 2s", " tail", " sleep")
	box.IsEmpty()
}

func TestWrapOnAShebangLineAndInAShim(t *testing.T) {
	t.Parallel()
	const body = "\nsleep 1000" + detached + "& echo \"$#:$1\""
	dir := lab.Dir(t, map[string]string{
		"plugin*":     "#!" + lab.Bin + "/initbox wrap --timeout 50s -- /bin/sh" + body,
		"by-link*":    "#!" + lab.Link(t, "initbox-wrap") + " --grace 1  /bin/sh -e" + body,
		"shim/git*":   script + `exec initbox wrap -- ` + lab.Which(t, "git") + ` "$@"`,
		"looped/git*": script + `exec initbox wrap -- git "$@"`,
	})
	box := plugin(t)
	box.Run(dir+"/plugin", "a b").Exits(0).Prints("1:a b\n")
	box.Run(dir+"/by-link", "a b").Exits(0).Prints("1:a b\n")
	box.Run(shell("", "PATH="+dir+"/shim:$PATH git --version")...).Exits(0).Shows("git version")
	box.Run(shell("", "PATH="+dir+"/looped:$PATH git --version")...).Exits(125).Says("full path")
	box.IsEmpty()
}

func TestWrapWithFewPIDsFree(t *testing.T) {
	bothLimits(t, func(t *testing.T, hidden bool) {
		for free := 1; free <= 14; free++ {
			setup, _ := lab.Limited(t, free, hidden)
			spec := lab.Spec{Setup: setup, Args: argv("initbox wrap echo ran"), Env: argv("GOMAXPROCS=1")}
			// The runtime may abort before our code can speak: always with few, and now and then with more.
			lab.Eventually(t, fmt.Sprint("it says why with ", free), func() bool {
				result := lab.Run(t, spec).Prints("")
				if result.Status == 0 {
					t.Fatalf("status 0 with %d free", free)
				}
				return free < 7 || result.Status == 126 && strings.Contains(result.Stderr, "no PID is free")
			})
		}
	})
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
		box.Run(shell("", twentyAtATime)...).Exits(0).Quietly().Prints(strings.Repeat(".\n", 200))
	}
	if cgroup.Tasks() != before || box.Count(lab.Alive("bystander")) != 3 {
		t.Errorf("%d tasks, %d before: %v", cgroup.Tasks(), before, box.Processes())
	}
}

func TestWrapEndsATreeThatHasTakenEveryPID(t *testing.T) {
	t.Parallel()
	setup, _ := lab.Limited(t, 100, true)
	box := lab.Serve(t, lab.Spec{Setup: setup})
	box.Run(argv("initbox wrap --grace 50ms actor", "fill siblings", "exit 3")...).Exits(3).Quietly()
	box.IsEmpty()
}

// Under unshare or nsenter, the caller's process group has no number in our PID namespace.
func TestWrapWhenTheCallersGroupIsOutOfSight(t *testing.T) {
	t.Parallel()
	lab.Need(t, "unshare")
	const script = `setsid sleep 1000 >/dev/null & cut -d' ' -f5 /proc/$$/stat`
	run(t, append(shell("unshare --pid --fork --mount-proc", `initbox wrap sh -c "$0"; grep -ls sleep /proc/[0-9]*/comm; :`), script)).Exits(0).Quietly().Prints("0\n")
}
