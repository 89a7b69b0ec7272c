package init_test

import (
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	. "initbox/e2e/internal/shorthand"
)

// atTerminal runs test under each init, and under the programs that we have to match.
func atTerminal(t *testing.T, test func(start func(args ...string) *lab.Box)) {
	type init struct {
		words  string
		ours   bool
		nested bool
	}
	Cases(t, map[string]init{
		"init":           {words: "initbox init --"},
		"subreaper":      {words: "initbox init --", nested: true},
		"after a hook":   {words: "initbox entrypoint --hooks /bin/true --"},
		"exec":           {words: "initbox entrypoint --hooks /bin/true --", nested: true},
		"real tini":      {words: "tini --"},
		"as tini":        {words: "tini --", ours: true},
		"real dumb-init": {words: "dumb-init"},
		"as dumb-init":   {words: "dumb-init", ours: true},
	}, func(t *testing.T, c init) {
		prefix := Argv(c.words)
		if c.ours {
			prefix[0] = lab.Link(t, prefix[0])
		} else if prefix[0] != "initbox" {
			lab.Need(t, prefix[0])
		}
		test(func(args ...string) *lab.Box {
			return lab.Start(t, lab.Spec{Args: append(prefix, args...), Terminal: true, Nested: c.nested, Env: Argv("PS1=prompt> TERM=dumb")})
		})
	})
}

func TestKeyboardAndWindowSignalsArriveOnce(t *testing.T) {
	atTerminal(t, func(start func(...string) *lab.Box) {
		box := start("actor", "report", "say ready", "read", "exit 5").Await("ready")
		box.Type(CtrlZ)
		box.Await("got 20.").Resize(30, 100)
		box.Await("got 28.").Type("\n")
		box.Wait().Exits(5).Prints("ready\r\n^Zgot 20.\r\ngot 28.\r\n\r\n")
	})
}

func TestCtrlCEndsTheWorkload(t *testing.T) {
	t.Parallel()
	box := lab.Start(t, lab.Spec{Args: Argv("initbox init actor", "say ready", "sleep"), Terminal: true}).Await("ready")
	box.Type(CtrlC)
	box.Wait().Exits(130)
}

func TestCtrlZStopsTheWorkloadAndNotTheInit(t *testing.T) {
	Cases(t, map[string]string{"initbox": "initbox init", "tini": "tini --"}, func(t *testing.T, init string) {
		if init == "tini --" {
			lab.Need(t, "tini")
		}
		box := lab.Start(t, lab.Spec{Args: Argv(init, "actor", "say ready", "read"), Terminal: true}).Await("ready")
		box.Type(CtrlZ)
		box.Until("the workload stops", func() bool { return box.Count(lab.Stopped("actor")) == 1 })
		box.Signal(unix.SIGCONT)
		box.Type("\n")
		box.Wait().Exits(0)
	})
}

func TestInteractiveBashHasJobControl(t *testing.T) {
	lab.Need(t, "bash")
	atTerminal(t, func(start func(...string) *lab.Box) {
		box := start("bash", "--norc", "-i").Await("prompt>")
		box.Resize(31, 101)
		box.Type("stty size\n")
		box.Await("31 101").Type("sleep 1000\n")
		box.Until("sleep runs", func() bool { return box.Count(lab.Alive("sleep")) == 1 })
		box.Type(CtrlZ)
		box.Await("Stopped").Type("fg\n")
		box.Until("sleep goes on", func() bool { return box.Count(lab.Stopped("sleep")) == 0 })
		box.Type(CtrlC)
		box.Until("sleep ends", func() bool { return box.Count(lab.Alive("sleep")) == 0 })
		box.Type("exit 6\n")
		box.Wait().Exits(6).Never("no job control")
	})
}

func TestTerminalGoesBackToTheCaller(t *testing.T) {
	t.Parallel()
	box := lab.Start(t, lab.Spec{Args: Shell("", `initbox init true; initbox init /absent; echo ready; read line; echo "read $line"`), Terminal: true})
	box.Await("ready").Type("this\n")
	box.Wait().Exits(0).Shows("read this")
}

func TestBackgroundInitLeavesTheTerminalAloneAndStillLogs(t *testing.T) {
	t.Parallel()
	lab.Need(t, "bash")
	box := lab.Start(t, lab.Spec{Args: Argv("bash -mc", `stty tostop; initbox init --verbose sleep 1000 & read line; echo "read $line"`), Terminal: true})
	box.Await("started sleep").Type("this\n")
	box.Wait().Exits(0).Shows("read this")
}
