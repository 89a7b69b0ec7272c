package init_test

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

// This file tests that no work is lost while the leftovers end.

func TestChildThatATrapStartsGetsSIGTERM(t *testing.T) {
	BothRoles(t, func(t *testing.T, nested bool) {
		// The trap ends when the child has dropped the shell's handler, mostly within the tick of the request.
		const script = `trap '(echo >up; exec sleep 1000) & read _ <up; exit 7' TERM; mkfifo up; echo ready; read _`
		for range 10 {
			spec := lab.Spec{Args: Shell("initbox init --group --grace "+Forever, script), Dir: lab.Dir(t, nil), Nested: nested}
			box := lab.Start(t, spec).Await("ready")
			box.Signal(unix.SIGTERM)
			box.Wait().Exits(7)
		}
	})
}

// savers take as long to save as the test lets them.
var savers = map[string]string{
	"server*": Script + `trap 'echo saving; head -n1 go; exit' TERM; echo ready; while :; do sleep 0.01; done 2>/dev/null`,
	// This one takes its handler away, as a Node.js server with process.once does.
	"once*": Script + `trap 'trap - TERM; echo saving; head -n1 go; exit' TERM; sleep 0.5; echo ready; while :; do sleep 0.01; done 2>/dev/null`,
	"deaf*": Script + `trap '' TERM; echo ready; exec sleep 1000`,
	// This one has the filter of its output for a child.
	"logged*": Script + `mkfifo log; cat log & exec ./server >log`,
	// This one's clean-up begins as a shell that could handle SIGTERM, and then ignores it.
	"leaves-deaf*": Script + `trap '(sleep 0.2; exec ./deaf) & sleep 1; exit' TERM; echo ready; while :; do sleep 0.01; done 2>/dev/null`,
	// This one waits for the end of a helper that it both feeds and reads.
	"paired*": Script + `mkfifo in out; cat <in >out & exec 3>in <out; trap 'read _; echo saved; exit' TERM; echo ready; wait`,
	// This one never ends by itself, and feeds a server.
	"feeder*": Script + `trap : TERM; while :; do sleep 0.01; done 2>/dev/null`,
	// This one's trap runs only when SIGPIPE has ended its pipeline.
	"piping*": Script + `trap 'echo saved; exit' TERM; (trap '' TERM; echo ready >&2; while echo; do sleep 0.01; done) | (trap '' TERM; head -n1 go)`,
}

// stopBelowAShell asks a shell to stop that has not exec'd its server, and so dies at once.
func stopBelowAShell(t *testing.T, init, server string) (box *lab.Box, dir string) {
	dir = lab.Dir(t, savers)
	lab.Must(t, unix.Mkfifo(dir+"/go", 0o666))
	box = lab.Start(t, lab.Spec{Args: Shell(init, server+"; :"), Dir: dir}).Await("ready")
	box.Signal(unix.SIGTERM)
	return box, dir
}

func TestLeftoverThatHandlesAStopIsWaitedFor(t *testing.T) {
	Cases(t, map[string]struct{ init, server string }{
		"alone":                  {"initbox init", "./server"},
		"with its group":         {"initbox init --group", "./server"},
		"with a one-shot trap":   {"initbox init", "./once"},
		"that, with its group":   {"initbox init --group", "./once"},
		"with its output logged": {"initbox init", "./server | cat"},
		"through two filters":    {"initbox init", "./server | cat | cat"},
		"in mid-pipeline":        {"initbox init", "sleep 1000 | ./server | cat"},
		"by its own child":       {"initbox init", "./logged"},
		"in a hook":              {"", ""},
	}, func(t *testing.T, c struct{ init, server string }) {
		if c.server == "" {
			c.init = WithHooks(t, map[string]string{"1.sh": "setsid ./server & wait"})
		}
		box, dir := stopBelowAShell(t, c.init, c.server)
		box.Await("saving").Await("still waiting for PID ")
		lab.Host(t, "timeout", "60", "sh", "-c", "echo saved >"+dir+"/go").MustSucceed()
		result := box.Wait().Exits(143).Never("SIGKILL")
		lab.Contains(t, result.Stdout+result.Stderr, "saved")
	})
}

func TestLeftoverIsKilledAtAStopIfItIsDeafOrHasALimit(t *testing.T) {
	Cases(t, map[string]struct{ flags, server string }{
		"ignores the signal": {"", "./deaf"},
		"comes to ignore it": {"", "./leaves-deaf"},
		"--grace":            {"--grace 100ms", "./server"},
		"--stop-timeout":     {"--stop-timeout 100ms", "./server"},
	}, func(t *testing.T, c struct{ flags, server string }) {
		box, _ := stopBelowAShell(t, "initbox init "+c.flags, c.server)
		box.Wait().Exits(143).Says("sent SIGKILL")
	})
}

func TestLeftoverThatCannotBeSeenIsKilledAtAStop(t *testing.T) {
	t.Parallel()
	box := lab.Start(t, lab.Spec{Args: Shell("initbox init", "./deaf; :"), Dir: lab.Dir(t, savers), Setup: protocol.Setup{NoProc: true}}).Await("ready")
	box.Signal(unix.SIGTERM)
	box.Wait().Exits(143).Says("sent SIGKILL")
}

func TestPipesDoNotHoldUpAStop(t *testing.T) {
	t.Parallel()
	t.Run("a helper that answers is asked", func(t *testing.T) {
		t.Parallel()
		box, _ := stopBelowAShell(t, "initbox init", "./paired")
		box.Wait().Exits(143).Shows("saved")
	})
	t.Run("a server that is fed is asked", func(t *testing.T) {
		t.Parallel()
		box, _ := stopBelowAShell(t, "initbox init", "./feeder | ./server")
		box.Await("saving")
	})
	t.Run("a reader that exits by itself breaks its pipe", func(t *testing.T) {
		t.Parallel()
		box, dir := stopBelowAShell(t, "initbox init --verbose", "./piping")
		box.Await("sent SIGTERM to ")
		lab.Host(t, "timeout", "60", "sh", "-c", "echo >"+dir+"/go").MustSucceed()
		box.Wait().Exits(143).Shows("saved")
	})
}

func TestFurtherRequestReachesALeftoverThatIsWaitedFor(t *testing.T) {
	t.Parallel()
	box, _ := stopBelowAShell(t, "initbox init", "./once")
	box.Await("still waiting for PID ")
	box.Signal(unix.SIGTERM)
	box.Wait().Exits(143).Never("SIGKILL")
}

func TestNobodyIsWaitedForWithoutARequestToStop(t *testing.T) {
	t.Parallel()
	const script = `mkfifo go up; ./server >up & read _ <up; exit 3`
	lab.Run(t, lab.Spec{Args: Shell("initbox init", script), Dir: lab.Dir(t, savers)}).Exits(3).Says("sent SIGKILL")
}

func TestLeftoverMayWriteToThePipeOfItsDeadParent(t *testing.T) {
	files := func(cleanUp string) map[string]string {
		return map[string]string{"locker*": Script + `trap '` + cleanUp + ` && echo unlocked >&2; exit' TERM; echo locked; while :; do sleep 0.01; done`}
	}
	Cases(t, map[string]struct{ cleanUp, parent string }{
		"a named pipe":        {"echo stopping", "mkfifo p; ./locker >p & exec head -n1 <p"},
		"an unnamed one":      {"echo stopping", "(./locker &) | head -n1"},
		"more than it holds":  {"head -c 5000000 /dev/zero", "(./locker &) | head -n1"},
		"a reader that ends":  {"sleep 1; echo stopping", `mkfifo up; ./locker | (head -n1; echo >up; exec sleep 1000) & read _ <up`},
		"a pipe in its trap":  {"yes | head -n1", "(./locker &) | head -n1"},
		"a reader that reads": {"seq 100000", `mkfifo up; ./locker | (trap '' TERM; head -n1; echo >up; [ $(wc -l) = 100000 ] || echo lost >&2) & read _ <up`},
	}, func(t *testing.T, c struct{ cleanUp, parent string }) {
		for _, command := range []string{"init", "wrap --linger 0 --allow-cut"} {
			spec := lab.Spec{Args: Shell("initbox "+command+" --grace "+Forever, c.parent), Dir: lab.Dir(t, files(c.cleanUp))}
			lab.Run(t, spec).Exits(0).Says("unlocked").Never("lost")
		}
	})
}

// The log shows the end of a look by the orphans that are reaped after it.
func TestChainIsEndedWithoutALookForEachLevel(t *testing.T) {
	t.Parallel()
	const depth = 100
	setup, _ := lab.Limited(t, 2*depth, false)
	dir := lab.Dir(t, map[string]string{"link*": Script + `[ $1 = 0 ] && { echo >up; exec sleep 1000; }; ./link $(($1 - 1)); :`})
	const script = `mkfifo up; ./link 99 & read _ <up; until ! grep -qs '^State:.[RD]' $(grep -ls '^Name:.\(link\|sleep\)' /proc/[0-9]*/status); do :; done`
	log := lab.Run(t, lab.Spec{Args: Shell("initbox init --verbose --grace "+Forever, script), Dir: dir, Setup: setup}).Exits(0).Stderr
	looks := 0
	for between := range strings.SplitSeq(log, "reaped orphan") {
		if strings.Contains(between, "sent SIGTERM") {
			looks++
		}
	}
	if asked := strings.Count(log, "sent SIGTERM"); asked != depth || looks > depth/10 {
		t.Errorf("%d processes were asked, in %d looks", asked, looks)
	}
}
