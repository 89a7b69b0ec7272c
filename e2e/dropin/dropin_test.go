package dropin_test

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

// scenario runs the program at path, and returns what there is to compare.
type scenario func(t *testing.T, path string) any

// differential runs each scenario under Debian's program and under ours.
func differential(t *testing.T, name string, scenarios map[string]scenario) {
	Cases(t, scenarios, func(t *testing.T, s scenario) {
		if want, got := s(t, lab.Which(t, name)), s(t, lab.Link(t, name)); got != want {
			t.Errorf("ours: %+v\n%s: %+v", got, name, want)
		}
	})
}

type outcome struct {
	status int
	stdout string
	warned bool
}

// runs is a scenario in which spec.Args follow the program's name.
func runs(spec lab.Spec) scenario {
	return func(t *testing.T, path string) any {
		spec := spec
		spec.Args, spec.Dir = append([]string{path}, spec.Args...), lab.Dir(t, map[string]string{"plain": "", "bare*": "echo bare", "lost*": "#!/absent\n", "loop": "-> loop"})
		result := lab.Run(t, spec)
		return outcome{result.Status, result.Stdout, result.Stderr != ""}
	}
}

func with(args []string, env ...string) scenario { return runs(lab.Spec{Args: args, Env: env}) }

// statusOf is for cases in which the words differ, or the stream that they go to.
func statusOf(args string) scenario {
	return func(t *testing.T, path string) any { return Run(t, Argv(path+" "+args)).Status }
}

// talks returns whether anything was printed. tini uses standard output for that, and we never do.
func talks(args, variable string) scenario {
	return func(t *testing.T, path string) any {
		result := Run(t, Argv(path+" "+args), Argv(variable)...)
		return result.Stdout+result.Stderr != ""
	}
}

// receivesHUP sends SIGHUP to the init, and returns whether the workload got any signal, and which
// its child got. SIGXCPU follows to mark the end.
func receivesHUP(flags, variable string) scenario {
	return func(t *testing.T, path string) any {
		const family = `trap 'echo parent' HUP USR1; trap 'kill -64 $!' XCPU; actor report "say ready" sleep & while :; do wait; done`
		box := Start(t, Shell(path+" "+flags, family), Argv(variable)...)
		box.Signal(unix.SIGHUP)
		box.Signal(unix.SIGXCPU)
		seen := func(text string) bool { return strings.Contains(box.Await(Got(64)).Stdout(), text) }
		return [3]bool{seen("parent"), seen(Got(unix.SIGHUP)), seen(Got(unix.SIGUSR1))}
	}
}

// nested is a scenario under a PID 1 that does not reap.
func nested(args []string, env ...string) scenario {
	return runs(lab.Spec{Args: args, Env: env, Nested: true})
}

const (
	// Whether it leads its group and its session.
	placement = `set -- $(cat /proc/$$/stat); echo $(($1 == $5)) $(($1 == $6))`
	// The name of the process that adopts an orphan.
	adopter = `orphan=$(sleep 1000 >/dev/null 2>&1 & echo $!); set -- $(cat /proc/$orphan/stat); [ $4 = 1 ] && echo PID 1 || echo the init`
)

var oddSignals = protocol.Setup{Ignore: []int{int(unix.SIGHUP), int(unix.SIGTTIN)}, Block: []int{int(unix.SIGUSR1)}}

// leftoverAtExit returns whether a leftover in the workload's group gets SIGTERM as the init exits.
func leftoverAtExit(flags string) scenario {
	return func(t *testing.T, path string) any {
		box := Start(t, Shell("", path+" "+flags+` sh -c 'actor report "say ready" sleep & read _'; echo exited; read _`))
		box.Type("\n")
		lab.Must(t, unix.Kill(box.Await("exited").Processes()[0].PID, 64))
		return strings.Contains(box.Await(Got(64)).Stdout(), Got(unix.SIGTERM))
	}
}

func TestTini(t *testing.T) {
	differential(t, "tini", map[string]scenario{
		"status":               with(Shell("--", "echo out; exit 7")),
		"killed":               with(Shell("--", "kill $$")),
		"-e":                   with(Shell("-e 3 -e143 --", "kill $$")),
		"-e, another status":   with(Shell("-e 3 --", "exit 4")),
		"clustered":            with(Shell("-sge3 --", "exit 3")),
		"not found":            with(Argv("absent")),
		"-e, not found":        with(Argv("-e 127 absent")),
		"not executable":       with(Argv("./plain")),
		"no interpreter":       with(Argv("./lost")),
		"other exec failure":   with(Argv("./loop")),
		"no #! line":           with(Argv("./bare")),
		"-- after the program": with(Argv("echo a -- -n b -- c")),
		"-v":                   talks("-v true", ""),
		"-w":                   with(Shell("-w --", "orphan=$(sleep 1000 >/dev/null & echo $!); kill $orphan; while [ -e /proc/$orphan ]; do :; done")),
		"TINI_VERBOSITY":       talks("true", "TINI_VERBOSITY=2"),
		"warns when not PID 1": nested(Argv("true")),
		"but not with -s":      nested(Argv("-s true")),
		"nor when told not to": nested(Argv("true"), "TINI_VERBOSITY=0"),
		"environment":          with(Argv("env"), "TINI_SUBREAPER=1", "GOMAXPROCS=99"),
		"placement":            with(Shell("--", placement)),
		"signal state":         runs(lab.Spec{Args: Argv("-- grep ^Sig[BI] /proc/self/status"), Setup: oddSignals}),
		"no arguments":         statusOf(""),
		"-h":                   statusOf("-h"),
		"-l":                   statusOf("-l"),
		"--version":            statusOf("--version"),
		"unknown option":       statusOf("-x true"),
		"bad -e":               statusOf("-e 256 true"),
		"bad -p":               statusOf("-p NOPE true"),
		"to the child":         receivesHUP("--", ""),
		"-g":                   receivesHUP("-g --", ""),
		"set at all":           receivesHUP("--", "TINI_KILL_PROCESS_GROUP="),
		"no subreaper":         nested(Shell("--", adopter)),
		"-s":                   nested(Shell("-s --", adopter)),
		"TINI_SUBREAPER":       nested(Shell("--", adopter), "TINI_SUBREAPER="),
		"inherited subreaper": func(t *testing.T, path string) any {
			result := lab.Run(t, lab.Spec{Args: append(Argv("actor subreaper exec "+path), Shell("--", adopter)...), Nested: true}).Prints("the init\n")
			return outcome{result.Status, result.Stdout, result.Stderr != ""}
		},
		"leftovers stay": leftoverAtExit("-s --"),
		"-p": func(t *testing.T, path string) any {
			box := Start(t, Shell("", `sh -c '`+path+` -s -p SIGUSR1 -- actor report "say ready" sleep & read _'; sleep 1000`))
			box.Type("\n")
			return box.Await(Got(unix.SIGUSR1)).Stdout()
		},
	})
}

func TestDumbInit(t *testing.T) {
	differential(t, "dumb-init", map[string]scenario{
		"status":             with(Shell("", "echo out; exit 7")),
		"killed":             with(Shell("--", "kill $$")),
		"not found":          with(Argv("absent")),
		"not executable":     with(Argv("./plain")),
		"arguments":          with(Argv("--single echo -c -- a")),
		"-v":                 with(Argv("-cv true")),
		"DUMB_INIT_DEBUG":    with(Argv("true"), "DUMB_INIT_DEBUG=1"),
		"-h":                 with(Argv("--help")),
		"-V":                 with(Argv("-V")),
		"no arguments":       with(nil),
		"unknown option":     with(Argv("-x true")),
		"ambiguous option":   with(Argv("--ver true")),
		"bad -r":             with(Argv("-r 15 true")),
		"placement":          with(Shell("", placement)),
		"placement, -c":      with(Shell("-c", placement)),
		"DUMB_INIT_SETSID":   with(Shell("", placement), "DUMB_INIT_SETSID=0"),
		"signal state":       runs(lab.Spec{Args: Argv("grep ^Sig[BI] /proc/self/status"), Setup: oddSignals}),
		"leaves its folder":  with(Shell("", `until [ "$(readlink /proc/1/cwd)" = / ]; do :; done; ls`)),
		"to the group":       receivesHUP("", ""),
		"to the child":       receivesHUP("-c", ""),
		"-r":                 receivesHUP("-r1:10", ""),
		"-r to 0":            receivesHUP("--rewrite=1:0", ""),
		"never a subreaper":  nested(Shell("", adopter)),
		"leftovers get TERM": leftoverAtExit(""),
		"but not with -c":    leftoverAtExit("-c"),
		"on a #! line": func(t *testing.T, path string) any {
			return Run(t, Argv(lab.Dir(t, map[string]string{"app*": "#!" + path + " /bin/sh\necho $PPID $1"})+"/app x")).Stdout
		},
		"SIGTSTP stops both": func(t *testing.T, path string) any {
			box := lab.Start(t, lab.Spec{Args: Shell(path, "echo ready; read _; exit 5"), Nested: true}).Await("ready")
			box.Signal(unix.SIGTSTP)
			box.Until("both stop", func() bool { return box.Count(lab.Stopped("sh"))+box.Count(lab.Stopped("dumb-init")) == 2 })
			box.Signal(unix.SIGCONT)
			box.Type("\n")
			return box.Wait().Status
		},
	})
}

func TestTiniSaysWhatItIs(t *testing.T) {
	t.Parallel()
	for _, name := range Argv("tini tini-static docker-init podman-init") {
		Run(t, Argv(lab.Link(t, name)+" --version")).Exits(0).Shows("tini version 0.19.0 - initbox ")
	}
	tini := lab.Link(t, "tini")
	Run(t, Argv(tini+" -l")).Exits(0).Shows("golang.org/x/sys", "urfave/cli", "go-multierror", "errwrap", "Mozilla Public License")
}

// Debian's tini takes or refuses these flags, and Alpine's passes them on.
func TestFlagsAfterTheProgramAreItsOwnUnderTini(t *testing.T) {
	t.Parallel()
	tini, app := lab.Link(t, "tini"), lab.Dir(t, map[string]string{"app*": Script + `echo "$*"`})+"/app"
	for given, passed := range map[string]string{
		"APP -h 0.0.0.0": "-h 0.0.0.0", "-g APP -w 4": "-w 4", "APP --version": "--version", "APP -x": "-x",
		"APP -- -h": "-h", "APP a - -- -v -- b": "a - -v -- b", "APP -v -- b": "-v -- b", "-- APP -- b": "-- b",
	} {
		Run(t, Argv(tini+" "+strings.Replace(given, "APP", app, 1))).Exits(0).Quietly().Prints(passed + "\n")
	}
}

func TestDropInNamesTakeEntrypointsVariables(t *testing.T) {
	t.Parallel()
	hooks := lab.Dir(t, map[string]string{"1.env": "A=set"})
	for _, name := range Argv("tini tini-static docker-init podman-init dumb-init entrypoint.sh docker-entrypoint.sh uid_entrypoint.sh") {
		link := lab.Link(t, name)
		Run(t, Argv(link+" printenv A"), "INITBOX_HOOKS="+hooks).Exits(0).Prints("set\n")
		Run(t, Argv(link+" true"), "INITBOX_WATCH=often").Exits(125).Says("INITBOX_WATCH")
		spec := lab.Spec{Args: Shell(link+" --", Leaving("./tidy", "")), Env: Argv("INITBOX_GRACE=" + Forever), Dir: lab.Dir(t, Leftovers)}
		lab.Run(t, spec).Exits(0).Prints("done\n")
	}
}
