//go:build stress

// Package stress tries to break initbox. Use "make stress", with E2E_SEED to repeat a run's choices
// and E2E_ROUNDS to set its length.
package stress

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
)

func TestMain(m *testing.M) {
	fmt.Printf("E2E_SEED=%d\n", seed)
	lab.Main(m)
}

var seed = lab.Seed(1 + rand.IntN(1<<30))

// dice are the choices of one round.
type dice struct{ *rand.Rand }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func rounds(t *testing.T, round func(*testing.T, dice)) {
	t.Parallel()
	for i := 0; i < lab.Rounds(100) && !t.Failed(); i++ {
		t.Run(fmt.Sprint(i), func(t *testing.T) { round(t, dice{rand.New(rand.NewPCG(seed, uint64(i)))}) })
	}
}

func noZombieIsLeft(box *lab.Box) {
	box.Until("no zombie is left", func() bool { return box.Count(lab.Zombie) == 0 })
}

// noise are signals that the workloads here live through.
var noise = []syscall.Signal{unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2, unix.SIGWINCH, unix.SIGPIPE, unix.SIGCONT, unix.SIGCHLD, unix.SIGURG, 40, 64}

func TestForkAndSignalStormsInAFullCgroup(t *testing.T) {
	rounds(t, func(t *testing.T, d dice) {
		setup, cgroup := lab.Limited(t, 100, d.IntN(2) == 0)
		status := 1 + d.IntN(100)
		flags := pick(d, "", "--verbose", "--group", "--watch 1ms --min-age 0 --watch-failures 1000000000")
		args := append(strings.Fields("initbox init --grace 20ms "+flags+" actor report"), fmt.Sprint("exit-on 15 ", status),
			"say ready", "read", "one-by-one 200", fmt.Sprint("storm ", 100+d.IntN(2000)), "say calm", "sleep")
		box := lab.Start(t, lab.Spec{Args: args, Setup: setup}).Await("ready")
		// The workload holds 10. The storm and the watchdog's trial fight for the rest.
		threads := lab.Status(box.PID())["Threads"]
		free := d.IntN(5)
		cgroup.Set("pids.max", 10+lab.Number(threads)+free)
		box.Type("\n")
		for range d.IntN(20_000) {
			box.Signal(pick(d, noise...))
		}
		switch output := box.Await("forks failed]").Stdout(); {
		case free == 0:
			lab.Contains(t, output, "[200 forks failed]") // The cgroup is as full as we think.
		case !strings.Contains(flags, "watch"): // Only a trial may take a PID from the workload.
			lab.Contains(t, output, "[0 forks failed]")
		}
		if d.IntN(2) == 0 && !strings.Contains(flags, "watch") {
			noZombieIsLeft(box.Await("calm"))
		}
		if now := lab.Status(box.PID())["Threads"]; now != threads {
			t.Errorf("%s threads, and %s at first", now, threads)
		}
		box.Signal(unix.SIGTERM)
		for range d.IntN(1000) {
			box.Signal(pick(d, noise...))
		}
		box.Wait().Exits(status)
	})
}

// In a cgroup with room, a thread too many would be created and not be fatal, and so be seen.
func TestStormsNeverWantAnotherThread(t *testing.T) {
	rounds(t, func(t *testing.T, d dice) {
		setup, _ := lab.Limited(t, 5000, false)
		command := pick(d, "init", "init --verbose", "init --watch 1ms --min-age 0 --max-zombies off", "init --verbose --watch 1ms --min-age 0 --max-zombies off --max-orphan-age 1s --max-age actor:1h", "wrap --timeout 1h")
		args := append(strings.Fields("initbox "+command+" actor report"), "say ready", "storm 1000000")
		box := lab.Start(t, lab.Spec{Args: args, Setup: setup, Env: []string{"GOMAXPROCS=" + pick(d, "1", "2", "64")}}).Await("ready")
		threads := lab.Number(lab.Status(box.PID())["Threads"])
		for range 50 { // Bursts and pauses, so that the threads keep falling asleep and waking.
			for range 1 + d.IntN(1<<d.IntN(10)) {
				box.Signal(pick(d, noise...))
			}
			time.Sleep(time.Duration(d.IntN(20)) * time.Millisecond)
		}
		if now := lab.Number(lab.Status(box.PID())["Threads"]); now > threads {
			t.Errorf("%s: %d threads, and %d at first", command, now, threads)
		}
	})
}

// tree returns a random shell command that leaves processes in all kinds of state.
func tree(d dice, depth int) string {
	if depth == 0 {
		return pick(d, ":", "exit 3", "exec sleep 1000", "sleep 0.01", "actor 'orphans 5'", "actor 'zombies 3' sleep",
			"sh -c 'kill -STOP $$'", "sh -c 'kill -KILL $$'", "trap '' TERM; sleep 1000", "actor hop", "while :; do (:&); sleep 0.01; done")
	}
	var parts []string
	for range 1 + d.IntN(3) {
		child := tree(d, d.IntN(depth))
		parts = append(parts, pick(d, "("+child+") &", "( ("+child+") & ) ;", "setsid sh -c '"+strings.ReplaceAll(child, "'", `'\''`)+"' &"))
	}
	return strings.Join(parts, " ") + pick(d, " :", " sleep 0.02")
}

func TestRandomTreesEndWholeAndAlone(t *testing.T) {
	rounds(t, func(t *testing.T, d dice) {
		setup, _ := lab.Limited(t, 5000, false)
		box := lab.Serve(t, lab.Spec{Setup: setup, Dir: lab.Dir(t, nil)})
		status, kills := d.IntN(100), []protocol.Kill(nil)
		ending := fmt.Sprint("exit ", status)
		if d.IntN(3) == 0 {
			status, kills, ending = 143, []protocol.Kill{{Signal: int(unix.SIGTERM)}}, "echo ready >&2; exec sleep 1000"
		}
		script := "(exec >/dev/null 2>&1; " + tree(d, 3) + "); echo whole; " + ending
		command := pick(d, "init", "entrypoint", "wrap --linger 1h")
		// The stranger shares the process group, and tells of any signal.
		const beside = `{ actor report "say set" sleep >stranger 2>&1 & }; until [ -s stranger ]; do :; done; exec "$@"`
		args := slices.Concat([]string{"sh", "-c", beside, "sh"}, strings.Fields("initbox "+command+" --grace 30ms sh -c"), []string{script})
		box.Call(protocol.Call{Args: args, Kill: kills}).Exits(status).Prints("whole\n").Never("cut short", "leaving behind")
		if left := box.Processes(); len(left) != 1 || left[0].State == 'Z' || left[0].State == 'T' {
			t.Errorf("%s of %s\nleft %v", command, script, left)
		}
		box.Run("cat", "stranger").Prints("set\n")
	})
}

func TestHardships(t *testing.T) {
	rounds(t, func(t *testing.T, d dice) {
		var setup protocol.Setup
		hardship := pick(d, "32 MB", "12 descriptors", "closed streams", "no /proc")
		command := pick(d, "init", "entrypoint --hooks /bin/true", "wrap")
		switch hardship {
		case "32 MB":
			memory := lab.NewCgroup(t, "memory")
			memory.LimitMemory(32 << 20)
			setup.Cgroup = memory.Dir
		case "12 descriptors":
			setup.Limits = map[int]uint64{unix.RLIMIT_NOFILE: 12}
		case "closed streams":
			setup.Close = []int{0, 1, 2}
		default:
			setup.NoProc = true
		}
		status, dir := 1+d.IntN(100), lab.Dir(t, nil)
		script := fmt.Sprintf("trap 'exit %d' TERM; actor 'orphans %d'; mkdir ready; while :; do sleep 0.01; done", status, d.IntN(500))
		box := lab.Start(t, lab.Spec{Setup: setup, Dir: dir, Args: append(strings.Fields("initbox "+command+" --verbose sh -c"), script)})
		box.Until(command+" is ready with "+hardship, func() bool { return os.Remove(dir+"/ready") == nil })
		noZombieIsLeft(box)
		box.Signal(unix.SIGTERM)
		box.Wait().Exits(status)
	})
}
