package wrap_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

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
	Cases(t, map[string][]protocol.Kill{
		"alone":           {{Signal: kill}},
		"with its group":  {{Signal: kill, Group: true}},
		"as Argo CD does": {{Signal: kill}, {Signal: term, Group: true}, {Signal: kill, Group: true}},
	}, func(t *testing.T, kills []protocol.Kill) {
		script := func() string { return Leaving("setsid ./stuck", hangingGit(t)) }
		sick := plugin(t)
		sick.Call(protocol.Call{Args: Shell("", script()), Kill: kills, Patience: 200 * time.Millisecond})
		sick.Until("something lives on without wrap", func() bool { return sick.Count(lab.Alive("sleep")) == 1 })

		box := plugin(t)
		// Call returns only once both pipes have closed.
		box.Call(protocol.Call{Args: Shell("initbox wrap --grace 100ms --linger "+Forever, script()), Kill: kills}).Exits(137)
		box.Until("only the dead keeper is left", func() bool { return fmt.Sprint(box.Processes()) == "[initbox-keeper(Z)]" })
	})
}

func TestHungRemoteHelperHoldsThePipesWithoutWrap(t *testing.T) {
	t.Parallel()
	box := plugin(t)
	box.Call(protocol.Call{Args: Shell("", hangingGit(t)), Kill: []protocol.Kill{{Signal: int(unix.SIGKILL)}}, Patience: 200 * time.Millisecond})
	if box.Count(lab.Alive("git-remote-http")) != 1 {
		t.Errorf("left: %v", box.Processes())
	}
}

func TestKilledKeeperLeavesTheTreeToTheFront(t *testing.T) {
	t.Parallel()
	box := plugin(t)
	box.Run(Shell("initbox wrap", "setsid sleep 1000 & kill -KILL $PPID; wait")...).Exits(137)
	box.IsEmpty()
}

// An init that ends a keeper together with its front is the likeliest way for both to die at once.
func TestWrapsThatAnAgeLimitEndsLeaveTheWorkloadAlone(t *testing.T) {
	t.Parallel()
	const script = `trap 'echo TERM' TERM
		for i in $(seq 10); do (initbox wrap -- sh -c "trap '' TERM; sleep 1000" &); done; echo ready; read _; echo survived`
	box := Start(t, Shell("initbox init --max-orphan-age=200ms --grace 500ms", script)).Await("sent SIGKILL")
	box.Until("only the workload is left", func() bool { return len(box.Processes()) <= 1 })
	box.Type("\n")
	box.Wait().Exits(0).Prints("ready\nsurvived\n")
}

func TestKeeperThatDiesAfterItsFrontHarmsNoBystander(t *testing.T) {
	t.Parallel()
	const script = `mkfifo set; sleep 1000 & bystander=$!
		for i in $(seq 30); do
			initbox wrap --grace 10ms -- sh -c 'trap "" TERM; echo $PPID >set; exec tail -f /dev/null' & front=$!
			read keeper <set; kill -9 $front; wait $front; kill -9 $keeper
		done 2>/dev/null
		echo ready; read _; kill -0 $bystander && echo survived`
	box := lab.Start(t, lab.Spec{Args: Shell("initbox init --grace 0", script), Dir: lab.Dir(t, nil)}).Await("ready")
	box.Until("no wrap is left", func() bool {
		return box.Count(func(p lab.Process) bool { return p.Name == "exe" || strings.HasPrefix(p.Name, "initbox") }) == 0
	})
	box.Type("\n")
	box.Wait().Exits(0).Prints("ready\nsurvived\n")
}

func TestKilledWrapEndsALeftoverThatHopsBesideOneThatIsSpared(t *testing.T) {
	t.Parallel()
	setup, _ := lab.Limited(t, 1000, true)
	box := lab.Serve(t, lab.Spec{Setup: setup})
	const script = `tail -f /dev/null` + Detached + `& until [ "$(cat /proc/$!/comm)" = tail ]; do :; done
		actor hop; echo ready >&2; exec sleep 1000`
	box.Call(protocol.Call{Args: Shell("initbox wrap --grace 100ms --keep tail", script), Kill: atDeadline}).Exits(137)
	box.Until("only tail and the dead keeper are left", func() bool { return fmt.Sprint(box.Processes()) == "[initbox-keeper(Z) tail(S)]" })
}

// atDeadline is what Argo CD's plugin server does when its time is up.
var atDeadline = []protocol.Kill{{Signal: int(unix.SIGKILL)}, {Signal: int(unix.SIGTERM), Group: true}}

func TestScriptGetsOneSIGTERMAndAllOfTheGrace(t *testing.T) {
	type end struct {
		flags string
		kills []protocol.Kill
	}
	Cases(t, map[string]end{"the caller's deadline": {kills: atDeadline}, "--timeout": {flags: "--timeout 3s"}}, func(t *testing.T, c end) {
		// The trap runs only once the child in the foreground has ended, and half this grace is for ever too.
		const script = `trap 'echo TERM; trap "echo again; exit" TERM; sleep 0.5 && echo clean; exit' TERM; sh -c 'echo ready >&2; exec sleep 1000'`
		plugin(t).Call(protocol.Call{Args: Shell("initbox wrap --grace "+Forever+" "+c.flags, script), Kill: c.kills}).Prints("TERM\nclean\n")
	})
}

func TestWrapThatIsKilledWhileItEndsTheTreeAsksNobodyAgain(t *testing.T) {
	Cases(t, map[string]string{"the script": "exec " + SlowWorker, "a leftover": SlowWorker + " & read _"}, func(t *testing.T, script string) {
		box := Start(t, append(Shell("", `initbox wrap --grace 1h --linger 0 sh -c "$0" | cat`), script))
		for _, p := range box.Processes() {
			if p.Name != "initbox" {
				continue
			}
			if strings.HasPrefix(script, "exec") {
				lab.Must(t, unix.Kill(p.PID, unix.SIGTERM))
			} else {
				box.Type("\n")
			}
			box.Await("TERM")
			_ = unix.Kill(p.PID, unix.SIGKILL) // On a slow machine it may be over.
		}
		box.Wait().Prints("ready\nTERM\nclean\n")
	})
}

func TestTreeEndsWhicheverDiesWithNoPIDFree(t *testing.T) {
	Cases(t, map[string]string{"front": "initbox", "keeper": "initbox-keeper"}, func(t *testing.T, victim string) {
		for _, noProc := range []bool{false, true} {
			setup, cgroup := lab.Limited(t, 100, true)
			setup.NoProc = noProc
			leftover := "setsid ./stuck"
			if noProc { // Then only the script's process group can be found.
				leftover = "./stuck"
			}
			script := Leaving(leftover, "exec actor 'sleepers 5' 'say ready' sleep")
			args := append(Shell("", `initbox wrap --grace 50ms sh -c "$0" 2>&1 | cat; echo closed; read _`), script)
			box := lab.Start(t, lab.Spec{Args: args, Setup: setup, Dir: lab.Dir(t, Leftovers)}).Await("ready")
			cgroup.Set("pids.max", 1)
			for _, p := range box.Processes() {
				if p.Name == victim {
					lab.Must(t, unix.Kill(p.PID, unix.SIGKILL))
				}
			}
			box.Await("closed").Until("nothing lives", func() bool { return box.Count(lab.Zombie) == len(box.Processes()) })
		}
	})
}

// The keeper could exec, and the runtime would then abort for want of a thread.
func TestTakeoverWithoutRoomForThreadsShowsNoStackTrace(t *testing.T) {
	t.Parallel()
	setup, cgroup := lab.Limited(t, 100, true)
	box := lab.Start(t, lab.Spec{Setup: setup, Args: Shell("", `initbox wrap --grace 50ms actor "say ready" sleep 2>&1 | cat`)}).Await("ready")
	for _, p := range box.Processes() {
		if p.Name == "initbox" {
			cgroup.Set("pids.max", cgroup.Tasks()-p.Threads+2)
			lab.Must(t, unix.Kill(p.PID, unix.SIGKILL))
		}
	}
	box.Wait().Prints("ready\n")
}

func TestTakeoverNeedsOnlyThePIDsThatTheFrontHad(t *testing.T) {
	type daemon struct {
		redirections string
		spared       int
	}
	Cases(t, map[string]daemon{
		"holds no stream": {">/dev/null 2>&1", 1},
		"holds stdout":    {"2>/dev/null", 0},
		"holds stderr":    {">/dev/null", 0},
	}, func(t *testing.T, c daemon) {
		setup, cgroup := lab.Limited(t, 100, true)
		// The caller reads each of the two streams from a pipe of its own.
		const caller = `{ { initbox wrap --keep tail sh -c "$0" 3>&- | cat >&3; } 2>&1 | cat; } 3>&1; echo closed; read _`
		script := `tail -f /dev/null ` + c.redirections + ` & exec actor "say ready" sleep`
		box := lab.Start(t, lab.Spec{Args: append(Shell("", caller), script), Setup: setup}).Await("ready")
		box.Until("tail runs", func() bool { return box.Count(lab.Alive("tail")) == 1 })
		pids := map[string]int{}
		for _, p := range box.Processes() {
			pids[p.Name] = p.PID
		}
		// The keeper is held back until all the front's tasks have gone.
		lab.Must(t, unix.Kill(pids["initbox-keeper"], unix.SIGSTOP))
		lab.Must(t, unix.Kill(pids["initbox"], unix.SIGKILL))
		box.Until("the front is reaped", func() bool { return unix.Kill(pids["initbox"], 0) == unix.ESRCH })
		const frontsTasks = 5
		cgroup.Set("pids.max", cgroup.Tasks()+frontsTasks)
		lab.Must(t, unix.Kill(pids["initbox-keeper"], unix.SIGCONT))

		box.Await("closed").Until("the keeper has ended", func() bool { return box.Count(lab.Alive("initbox-keeper")) == 0 })
		if box.Count(lab.Alive("tail")) != c.spared {
			t.Errorf("want %d tail to be spared: %v", c.spared, box.Processes())
		}
	})
}
