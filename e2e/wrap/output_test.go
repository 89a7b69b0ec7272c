package wrap_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

func TestWritersGetToFinish(t *testing.T) {
	lab.Need(t, "bash")
	Cases(t, map[string]string{
		"background":           "(sleep 0.2; echo whole) &",
		"process substitution": "exec > >(sleep 0.2; cat); echo whole",
		"through a pipe":       "(exec 2>&-; sleep 0.2; echo whole) | cat &",
		"a writer's helper":    "(sh -c 'sleep 0.2; echo whole' >file; cat file) &",
		"another descriptor":   "(exec 9>&1 >/dev/null; sleep 0.2; echo whole >&9) &",
		"busy redirecting":     "(for ((i = 0; i < 30000; i++)); do : >/dev/null; done; echo whole) &",
		"under a non-writer":   "(sh -c 'sleep 0.2; echo whole' & exec sleep 1000 >/dev/null) &",
		"through a FIFO":       "rm -f f; mkfifo f; cat f & (sleep 0.2; echo whole) >f &",
		"through a file":       "rm -f f; (exec >/dev/null; sleep 0.2; echo whole >g; mv g f) & (until cat f; do sleep 0.01; done 2>/dev/null) &",
	}, func(t *testing.T, script string) {
		box := plugin(t)
		box.Run(Argv("initbox wrap --linger "+Forever+" bash -c", script)...).Exits(0).Prints("whole\n").Never("initbox")
		box.Run(Argv("bash -c", `initbox wrap --linger `+Forever+` bash -c "$0" >out && cat out`, script)...).Exits(0).Prints("whole\n")
		box.IsEmpty()
	})
}

func TestCutOutputIsNeverASuccess(t *testing.T) {
	t.Parallel()
	const holder = "echo part; sleep 1000 &"
	box := plugin(t)
	if !box.Call(protocol.Call{Args: Shell("", holder), Patience: 200 * time.Millisecond}).Hung {
		t.Error("without wrap, the caller's pipe closed")
	}
	box = plugin(t)
	box.Run(Shell("initbox wrap --linger 300ms", holder)...).Exits(124).Prints("part\n").Says("cut short", " sleep;")
	box.Run(Shell("initbox wrap --linger 0", holder+" exit 3")...).Exits(3).Says("cut short")
	box.Run(Shell("initbox wrap --linger 0 --allow-cut", holder)...).Exits(0).Says("warning")
	box.Run(Shell("initbox wrap --linger "+Forever+" --timeout 500ms --allow-cut", holder)...).Exits(124).Says("--timeout")
	box.Run(Shell("", "initbox wrap --linger "+Forever+" sh -c '"+holder+"' >/dev/null")...).Exits(0).Quietly()
	box.IsEmpty()
}

func TestWrapThatCannotLookReportsNoSuccess(t *testing.T) {
	t.Parallel()
	for limit := 5; limit <= 14; limit++ {
		args := Shell("", fmt.Sprintf(`ulimit -n %d; exec initbox wrap --linger 100ms -- sh -c 'sleep 1000 & :'`, limit))
		result := lab.Run(t, lab.Spec{Args: args, Nested: true}).Never("goroutine")
		if result.Status == 0 || !strings.Contains(result.Stderr, "ulimit -n") && !strings.Contains(result.Stderr, "cut short") {
			t.Errorf("under a limit of %d: status %d, and %s", limit, result.Status, result.Stderr)
		}
	}
}

// Each look at this one finds another PID, or a zombie and no more.
func TestHolderThatKeepsForkingIsNeverMissed(t *testing.T) {
	t.Parallel()
	setup, _ := lab.Limited(t, 200, false)
	box := lab.Serve(t, lab.Spec{Setup: setup})
	for range 100 {
		box.Run(Argv("initbox wrap --linger 10ms --grace 0 actor hop")...).Exits(124)
	}
	box.IsEmpty()
}

func TestDaemonThatHidesItsFilesIsNoWriter(t *testing.T) {
	t.Parallel()
	lab.Need(t, "ssh-agent")
	lab.NeedRoot(t)
	dir := lab.Dir(t, nil)
	lab.Must(t, unix.Chmod(dir, 0o777))
	box := lab.Serve(t, lab.Spec{Setup: protocol.Setup{UID: 1234}})
	box.Run(Shell("initbox wrap --linger "+Forever, `eval "$(ssh-agent -a `+dir+`/agent)"`)...).Exits(0).Quietly()
	box.IsEmpty()
}

func TestNoLeftoverIsEndedWhileAnotherHoldsTheOutput(t *testing.T) {
	t.Parallel()
	box := plugin(t)
	box.Run(Shell("initbox wrap --linger "+Forever, "sleep 1000 >/dev/null & (sleep 0.3; kill -0 $! && echo alive) &")...).Exits(0).Prints("alive\n").Quietly()
	box.IsEmpty()
	box.Run(Shell("initbox wrap --linger 200ms --keep cat", "mkfifo f; cat f & (exec >f; exec sleep 1000) & sleep 0.1")...).Exits(124).Says("cut short")
}

func TestOutputIsKnownUnderAnyName(t *testing.T) {
	Cases(t, map[string]string{"renamed": "mv out kept", "removed": "ln out kept; rm out"}, func(t *testing.T, change string) {
		plugin(t).Run(Shell("", "initbox wrap --linger "+Forever+" sh -c '"+change+"; (sleep 0.2; echo whole) &' >out && cat kept")...).Exits(0).Prints("whole\n")
	})
}

func TestWrapSaysWhatItEndedAtATerminal(t *testing.T) {
	t.Parallel()
	args := Shell("initbox wrap --linger "+Forever, Leaving("./tidy", "exit 0"))
	lab.Start(t, lab.Spec{Args: args, Terminal: true, Nested: true, Dir: lab.Dir(t, Leftovers)}).Wait().Exits(0).Shows("warning: ended what sh left running: PID", " tidy")
}

// plumber makes random shell commands that pass some lines to their standard output.
type plumber struct {
	*rand.Rand
	files int
}

func (p *plumber) pick(choices ...string) string { return choices[p.IntN(len(choices))] }

func (p *plumber) command(depth int) string {
	p.files++
	if depth == 0 {
		return fmt.Sprintf("for n in 1 2 3; do sleep 0.0%d; echo %d.$n; done", p.IntN(4), p.files)
	}
	file := fmt.Sprint("f", p.files)
	plumbing := p.pick(
		"(INNER) &",
		"(INNER) | cat &",
		"(INNER) | (exec 7>&1 >/dev/null; cat >&7) &",
		"mkfifo FILE; cat FILE & (INNER) >FILE &",
		"mkfifo FILE; setsid cat <FILE & (exec >FILE; INNER) &",
		"(exec >/dev/null; (INNER) | cat >FILE.new; mv FILE.new FILE) & (until cat FILE; do sleep 0.01; done 2>/dev/null) &",
		"actor 'relay-from FILE' & (exec >/dev/null; (INNER) | actor 'relay-to FILE') &",
		"(echo \"$( INNER\n)\") &",
		"( ( (INNER) & ) & ) &",
		"sleep 0.3 >/dev/null & (INNER) &",
	)
	inner := p.command(p.IntN(depth))
	if p.IntN(3) == 0 {
		inner = "(" + inner + ") | cat; (" + p.command(p.IntN(depth)) + ") | cat"
	}
	return strings.NewReplacer("INNER", inner, "FILE", file).Replace(plumbing)
}

func TestOutputIsWholeOrTheStatusIsNotZero(t *testing.T) {
	t.Parallel()
	seed, rounds, statuses := lab.Seed(1), lab.Rounds(40), map[int]int{}
	setup, _ := lab.Limited(t, 1000, false)
	box := lab.Serve(t, lab.Spec{Setup: setup, Args: Argv("initbox init --"), Dir: lab.Dir(t, nil)})
	for round := range rounds {
		p := &plumber{Rand: rand.New(rand.NewPCG(seed, uint64(round)))}
		script := `cd "$(mktemp -d ./XXXXXX)"; ` + p.command(1+p.IntN(3)) + p.pick("", " sleep 0.02")
		linger := []string{Forever, "0", "50ms"}[round%3]
		want := box.Run(Shell("", script)...).Exits(0).Stdout
		result := box.Run(Shell("initbox wrap --linger "+linger, script)...)
		if statuses[result.Status]++; want == "" || result.Status == 0 && result.Stdout != want || result.Status != 0 && linger == Forever {
			t.Fatalf("seed %d, round %d, --linger %s: %s\nstatus %d, stdout %q, want %q\n%s", seed, round, linger, script, result.Status, result.Stdout, want, result.Stderr)
		}
	}
	if statuses[0] == 0 || statuses[124] == 0 {
		t.Errorf("the cases were all alike: %v", statuses)
	}
}
