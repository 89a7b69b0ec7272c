package entrypoint_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

func ranInOrder(t *testing.T, result lab.Result, want string) {
	t.Helper()
	if got := strings.Join(strings.Fields(result.Stderr), " "); got != want {
		t.Errorf("the hooks said %q, want %q", got, want)
	}
}

func TestHooksRunInNaturalOrderAndTheRestIsIgnored(t *testing.T) {
	t.Parallel()
	files := map[string]string{}
	for _, name := range Argv("10-x 2-x 02-y 1 1a b9 b10 .hidden folder/x 3-x~ #3-x# 3-x.disabled 3-x.bak 3-x.swp 3-x.dpkg-old") {
		files[name+"*"] = Script + "echo " + name
	}
	ranInOrder(t, Run(t, Argv(WithHooks(t, files)+"true")).Exits(0), "1 1a 2-x 02-y 10-x b9 b10")
}

func TestHooksFromAConfigMapRunOnce(t *testing.T) {
	t.Parallel()
	files := map[string]string{"..data": "-> ..2026_01_01"}
	for name, content := range map[string]string{"1-shebang": "#!/bin/sh -e\necho one", "2-plain.sh": "echo two", "3.envsh": "echo three"} {
		files["..2026_01_01/"+name], files[name] = content, "-> ..data/"+name
	}
	ranInOrder(t, Run(t, Argv(WithHooks(t, files)+"true")).Exits(0), "one two three")
}

func TestHooksRunFromANoexecMount(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"1*": Script + "echo one", "2*": "#!/usr/bin/env sh\necho two"})
	ranInOrder(t, lab.Run(t, lab.Spec{Args: Argv("initbox entrypoint --hooks " + dir + " true"), Setup: NoExec(t, dir)}).Exits(0), "one two")
}

func TestUnrunnableHookIsRefusedBeforeAnyRuns(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"1.sh": "echo early", "notes.txt": "words", "link": "-> /nowhere", "windows*": "#!/bin/sh\r\n"})
	lab.Must(t, unix.Mkfifo(dir+"/fifo", 0o755))
	Run(t, Argv("initbox entrypoint --hooks "+dir+" echo early")).Exits(125).Never("early").
		Says("notes.txt: it is not executable", "link: it links to /nowhere", "fifo: it is not a regular file", "CR LF", "*.disabled")
	Run(t, Argv("initbox entrypoint --hooks "+dir+"/notes.txt echo ran")).Exits(126).Prints("")
}

func TestHookMayInstallTheInterpreterOfTheNext(t *testing.T) {
	t.Parallel()
	tools := lab.Dir(t, nil)
	hooks := WithHooks(t, map[string]string{"1.sh": "ln -s /bin/sh " + tools + "/sh", "2*": "#!" + tools + "/sh\necho second"})
	ranInOrder(t, Run(t, Argv(hooks+"true")).Exits(0), "second")
}

func TestBrokenHookSaysWhy(t *testing.T) {
	Cases(t, map[string][3]string{
		"CR LF":           {"1-ca.sh*", "#!/bin/sh\r\n", `the kernel looks for "/bin/sh\r"`},
		"CR LF, no x bit": {"1-ca", "#!/bin/sh\r\n", "CR LF"},
		"CR LF, sourced":  {"1.envsh", "export A=1\r\n", "CR LF"},
		"byte-order mark": {"1.sh", "\ufeff#!/bin/sh\n", "byte-order mark"},
		"no interpreter":  {"1.py", "#!/no/python\n", "/no/python is not found"},
	}, func(t *testing.T, c [3]string) {
		Run(t, Argv(WithHooks(t, map[string]string{c[0]: c[1]})+"echo ran")).Exits(126).Prints("").Says(c[2])
	})
}

func TestHookStreamsAndArguments(t *testing.T) {
	t.Parallel()
	const hook = Script + `cat; readlink /proc/self/fd/0; echo "$#:$1:$3"`
	box := lab.Serve(t, lab.Spec{})
	args := Shell(WithHooks(t, map[string]string{"1*": hook, "2.envsh": hook}), "cat")
	ranInOrder(t, box.Call(protocol.Call{Args: args, Stdin: "whole"}).Exits(0).Prints("whole"), "/dev/null 3:sh:cat /dev/null 3:sh:cat")
}

func TestExportsReachLaterHooksAndTheWorkload(t *testing.T) {
	Cases(t, map[string]protocol.Setup{
		"nothing writable": {ReadOnly: true},
		"no /proc":         {NoProc: true},
		"no memfd":         {DenyCalls: []uint32{unix.SYS_MEMFD_CREATE}},
	}, func(t *testing.T, setup protocol.Setup) {
		tools := lab.Dir(t, map[string]string{"app*": Script + `echo "$A|$B|$C|$D|${GONE-unset}|${LOCAL-unset}|${INITBOX_ENV-unset}|$PWD"`})
		args := Argv(WithHooks(t, map[string]string{
			"1.env":   "A=a",
			"2*":      Script + `echo "B=${A}b" >>"$INITBOX_ENV"; echo "PATH=` + tools + `:$PATH" >>"$INITBOX_ENV"`,
			"3.envsh": "set -eu; export C=\"${B}c\n'\"; LOCAL=1; unset GONE; trap 'echo own trap' EXIT",
			"4.envsh": `export D="${B}d"; exit 0`,
		}) + "app")
		lab.Run(t, lab.Spec{Args: args, Setup: setup, Env: Argv("GONE=1"), Dir: tools}).Exits(0).Prints("a|ab|abc\n'|abd|unset|unset|unset|" + tools + "\n")
	})
}

func TestSourcingChangesOnlyWhatTheHookDid(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"1.envsh": "set -a; NEW=1"})
	result := Run(t, Argv("initbox entrypoint --hooks "+dir+" env"), "odd.name=1", "GOMAXPROCS=3").Exits(0)
	result.Shows("\nodd.name=1\nGOMAXPROCS=3\n", "\nNEW=1\n").Never("PWD", "SHLVL", "INTERNAL", "initbox_")
}

func TestExportsAreNeverLostInSilence(t *testing.T) {
	t.Parallel()
	Run(t, Argv(WithHooks(t, map[string]string{"1.envsh": "export A=1; exec true"})+"echo ran")).Exits(125).Prints("").Says("1.envsh", "use return")
	Run(t, Argv(WithHooks(t, map[string]string{"1.sh": `echo hunter2 >>"$INITBOX_ENV"`})+"echo ran")).
		Exits(125).Prints("").Says("$INITBOX_ENV", "1.sh:1").Never("hunter2")
}

func TestExportIsPlainText(t *testing.T) {
	t.Parallel()
	hooks := WithHooks(t, map[string]string{"1.sh": `printf 'COPY=%s\n' "$PW" >>"$INITBOX_ENV"`})
	for _, text := range []string{"a #b", " $HOME \\n ${A} `id` it's ", "\ufeffa\r"} {
		Run(t, Argv(hooks+"printenv COPY"), "PW="+text).Exits(0).Quietly().Prints(text + "\n")
	}
	for _, text := range []string{`"hunter2"`, "'hunter2", "a\n#hunter2"} {
		Run(t, Argv(hooks+"echo ran"), "PW="+text).Exits(125).Prints("").Says("$INITBOX_ENV", ".envsh").Never("hunter2")
	}
}

func TestSourcedHookKeepsItsUmaskLimitsAndDirectory(t *testing.T) {
	BothRoles(t, func(t *testing.T, nested bool) {
		const show = `echo $(umask) $(ulimit -Sn) $(ulimit -Hn) $(ulimit -c) $(pwd)`
		dir := lab.Dir(t, map[string]string{"hooks/1.envsh": "umask 051; ulimit -n 88; ulimit -Sn 77; cd /usr; unset GONE; exit", "hooks/2.sh": show})
		spec := lab.Spec{Dir: dir, Nested: nested, Env: Argv("GONE=1"), Args: Shell("initbox entrypoint --ulimit core=0 --hooks hooks", show)}
		ranInOrder(t, lab.Run(t, spec).Exits(0).Prints("0051 77 88 0 /usr\n"), "0051 77 88 0 /usr")
	})
}

func TestSourcedHookChangesNoLimitByItself(t *testing.T) {
	t.Parallel()
	const show = "ulimit -Sn 100; %s cat /proc/self/limits"
	want := Run(t, Shell("", fmt.Sprintf(show, ""))).Exits(0).Stdout
	Run(t, Shell("", fmt.Sprintf(show, WithHooks(t, map[string]string{"1.envsh": ""})))).Exits(0).Quietly().Prints(want)
}

func TestSourcedHookStartsTheBinaryOnceEvenIfItWasReplaced(t *testing.T) {
	t.Parallel()
	lab.Need(t, "strace")
	dir := lab.Dir(t, map[string]string{"initbox*": lab.Read(t, lab.Bin+"/initbox"), "hooks/1.sh": "rm initbox; echo broken >initbox", "hooks/2.envsh": "export A=kept"})
	lab.Run(t, lab.Spec{Dir: dir, Args: Argv("strace -f -v -e execve -o trace ./initbox entrypoint --hooks hooks printenv A")}).Exits(0).Prints("kept\n")
	if starts := strings.Count(lab.Read(t, dir+"/trace"), `"INITBOX_INTERNAL_DUMP=1"`); starts != 1 {
		t.Errorf("the hook has started the binary %d times", starts)
	}
}

func TestFirstFailureStopsTheStart(t *testing.T) {
	Cases(t, map[string][2]string{"run": {"2-bad.sh", "exit 7"}, "sourced": {"2-bad.envsh", "set -e; (exit 7); echo late"}}, func(t *testing.T, bad [2]string) {
		box, log := lab.Serve(t, lab.Spec{}), lab.Dir(t, nil)+"/log"
		hooks := WithHooks(t, map[string]string{"1.sh": "sleep 1000 &", bad[0]: bad[1], "3.sh": "echo late"})
		box.Run(Argv(hooks + "--termination-log " + log + " echo late")...).Exits(7).Says(bad[0] + " failed with status 7").Never("late")
		lab.Contains(t, lab.Read(t, log), bad[0], "status 7")
		box.IsEmpty()
	})
}

func TestHookTimeoutEndsItsChildrenToo(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{})
	hooks := WithHooks(t, map[string]string{"slow.sh": "trap '' TERM; (setsid sleep 1000 &); sleep 1000"})
	box.Run(Argv(hooks+"--hook-timeout 200ms --grace 50ms echo ran")...).Exits(124).Prints("").Says("slow.sh did not finish in 200ms", "--hook-timeout")
	box.IsEmpty()
}

func TestSIGTERMDuringAHook(t *testing.T) {
	BothRoles(t, func(t *testing.T, nested bool) {
		hooks := WithHooks(t, map[string]string{"1.sh": "trap 'echo caught; exit 0' TERM; sleep 1000 & echo ready; wait", "2.sh": "echo late"})
		box := lab.Start(t, lab.Spec{Args: Argv(hooks + "--stop-delay " + Forever + " echo late"), Nested: nested}).Await("ready")
		box.Signal(unix.SIGTERM)
		box.Wait().Exits(143).Says("caught").Never("late")
	})
}

func TestHooksOrphansAreReapedAndItsDaemonLives(t *testing.T) {
	lab.Need(t, "ssh-agent", "ssh-add")
	BothRoles(t, func(t *testing.T, nested bool) {
		hooks := WithHooks(t, map[string]string{
			"1.envsh": `eval "$(ssh-agent -a ` + lab.Dir(t, nil) + `/agent)" >/dev/null`,
			"2.sh":    `actor "orphans 20"; while grep -qs '^State:.Z' /proc/[0-9]*/status; do :; done`,
		})
		box := lab.Serve(t, lab.Spec{Args: Argv(hooks), Nested: nested})
		box.Run("ssh-add", "-l").Shows("The agent has no identities")
	})
}

func TestEntrypointNamedTwice(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"hooks/1.sh": `echo hook; echo A=later >>"$INITBOX_ENV"`, "secret": "s"})
	lab.Must(t, os.WriteFile(dir+"/env", []byte("A=first\nS_FILE="+dir+"/secret"), 0o600))
	env := Argv("INITBOX_SECRET=S INITBOX_ENV_FILE=" + dir + "/env INITBOX_HOOKS=" + dir + "/hooks")
	tini, inner := lab.Link(t, "tini"), lab.Link(t, "entrypoint.sh")
	for _, args := range [][]string{
		Shell("initbox entrypoint -- initbox entrypoint --", "echo $A $S"),
		Shell(tini+" -- "+inner, "echo $A $S"),
		Shell("initbox entrypoint --env-file "+dir+"/env --hooks "+dir+"/hooks -- initbox entrypoint --env-file "+dir+"/env --hooks "+dir+"/hooks --", "echo $A $S"),
		Shell(inner, inner+` sh -c 'echo $A $S'`),
	} {
		ranInOrder(t, Run(t, args, env...).Exits(0).Prints("later s\n"), "hook")
	}

	// Nor may a signal be rewritten twice, though the two are separate copies, as in an image.
	copied := lab.Dir(t, map[string]string{"entrypoint.sh*": lab.Read(t, inner)}) + "/entrypoint.sh"
	box := Start(t, Reporter(tini+" -- "+copied), "INITBOX_REWRITE=HUP:USR1,USR1:USR2")
	box.Signal(unix.SIGHUP)
	box.Await(Got(unix.SIGUSR1))
}

func TestMissingHooksAreAnErrorBeforeAnyRuns(t *testing.T) {
	t.Parallel()
	hooks := WithHooks(t, map[string]string{"1.sh": "echo early", "2.env": "bad line"})
	Run(t, Argv(hooks+"--hooks /absent echo early")).Exits(125).Says("/absent", "2.env:1").Never("early")
}

func TestScratchImage(t *testing.T) {
	Cases(t, map[string]int{"root": 0, "an arbitrary uid": 1000650000}, func(t *testing.T, uid int) {
		const hooks = "etc/initbox/pre-start.d/"
		spec := ScratchImage(t, map[string]string{hooks + "1.env": "A=1", hooks + "2": "-> /bin/actor"})
		spec.Args, spec.UID, spec.ReadOnly = Argv("initbox entrypoint actor env"), uid, true
		spec.Env = append(spec.Env, "ACTOR_HOOK=export B=2")
		lab.Run(t, spec).Exits(0).Quietly().Shows("\nA=1\nB=2\n")
	})
}

func TestEntrypointExecsUnlessItIsNeeded(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{})
	for flags, parent := range map[string]string{
		"": "actor", "--hooks /bin/true": "actor", "--verbose": "actor", "--group=no": "actor",
		"--group": "initbox", "--rewrite 1:2": "initbox", "--ok-exit 1": "initbox", "--stop-delay 1": "initbox",
		"--stop-timeout 1": "initbox", "--grace 5s": "initbox", "--watch 1h": "initbox",
	} {
		box.Run(Shell("initbox entrypoint "+flags, "cat /proc/$PPID/comm")...).Exits(0).Prints(parent + "\n")
	}
	Run(t, Shell("initbox entrypoint", "echo $PPID")).Prints("1\n")

	// A workload that replaced us must not be left a subreaper.
	box = lab.Serve(t, lab.Spec{Args: Argv("initbox init -- actor -- initbox entrypoint --hooks /bin/true")})
	box.Do("orphans 5")
	box.Until("the init has reaped", func() bool { return box.Count(lab.Zombie) == 0 })
}

func TestParentDeathSignalSurvivesTheExec(t *testing.T) {
	t.Parallel()
	lab.Need(t, "setpriv")
	for range 10 { // Which thread makes the exec is a matter of chance.
		spec := lab.Spec{Args: Argv("setpriv --pdeathsig USR1 initbox entrypoint --hooks /bin/true setpriv --dump"), Env: Argv("GOMAXPROCS=64"), Nested: true}
		lab.Run(t, spec).Exits(0).Shows("Parent death signal: USR1")
	}
}

func TestDryRun(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"env": "A=hunter2", "secret": "hunter2", "h/10.sh": "echo ran", "h/2.envsh": "echo ran", "bin/app*": Script})
	lab.Must(t, os.WriteFile(dir+"/h/3.env", []byte("PATH="+dir+"/bin"), 0o600))
	Run(t, Argv("initbox entrypoint --dry-run --env-file "+dir+"/env --secret S --hooks "+dir+"/h app x"), "S_FILE="+dir+"/secret").
		Exits(0).Quietly().Prints(strings.ReplaceAll(`1. load DIR/env
2. set S from DIR/secret (S_FILE)
3. source DIR/h/2.envsh
4. load DIR/h/3.env
5. run DIR/h/10.sh with /bin/sh
6. stay as the init, and start app x
`, "DIR", dir))

	hooks := WithHooks(t, map[string]string{"1*": "#!/bin/sh\r\n", "3.env": "oops!"})
	Run(t, Argv(hooks+"--dry-run --hooks /absent --env-file /none --secret S --user nobody-here no-app"), "S_FILE=/gone").
		Exits(125).Says("CR LF", "3.env:1", "/absent", "/none", "/gone")
	Run(t, Argv("initbox entrypoint --dry-run --user nobody-here no-app")).Exits(125).Says("nobody-here", "no-app")
}
