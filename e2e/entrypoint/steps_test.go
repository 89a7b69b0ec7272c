package entrypoint_test

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

// everyStep returns variables that ask for each step, and the plan that they make.
func everyStep(t *testing.T) (spec lab.Spec, plan []string) {
	spec.Setup, _ = withAccounts(t)
	server := lab.NewServer(t, 200)
	dir := lab.Dir(t, map[string]string{
		"data/stale.pid": "1", "data/kept": " old", "env": "A=a", "secret": "hunter2", "hook.sh": `echo H=h >>"$INITBOX_ENV"`, "in": "${A} ${DB_S} ${H:-}",
		"main*": Script + `echo $(id -u) $(umask) $(ulimit -n) $(cat "$1" "${1%/*}/kept") $(ls "${1%/*}") $2`,
	})
	fill := strings.NewReplacer("DIR/", dir+"/", "URL", server.URL)
	spec.Env = strings.Split(fill.Replace(`DB_S_FILE=DIR/secret
INITBOX_ENV_FILE=DIR/env
INITBOX_SECRET=DB_S
INITBOX_SET=B=${A}b
INITBOX_PROGRAM=DIR/main
INITBOX_PROGRAM_ARGS=DIR/data/out
INITBOX_UMASK=027
INITBOX_ULIMIT=nofile=99
INITBOX_WAIT_FOR=URL
INITBOX_REMOVE=DIR/data/*.pid
INITBOX_HOOKS=DIR/hook.sh
INITBOX_DIR=DIR/data:700
INITBOX_TEMPLATE=DIR/in:DIR/data/out
INITBOX_TEMPLATE_IF_MISSING=DIR/in:DIR/data/kept
INITBOX_PASSWD_ENTRY=other
INITBOX_USER_IF_ROOT=app
INITBOX_RUN=mkdir DIR/data/${A}
INITBOX_EXPAND=true`), "\n")
	return spec, strings.Split(fill.Replace(`load DIR/env
set DB_S from DIR/secret (DB_S_FILE)
set B
set the umask to 027
set the limit nofile=99
wait for URL
remove DIR/data/*.pid
run DIR/hook.sh with /bin/sh
create DIR/data with mode 700, and give it to app
write DIR/data/out from DIR/in
write DIR/data/kept, if it is missing, from DIR/in
add no passwd entry, since uid 999 has one
become app: uid 999, gid 998, groups [50 51], HOME /home/app
run mkdir DIR/data/${A}
stay as the init, and start DIR/main`), "\n")
}

func TestDryRunAndVerboseTellTheSameSteps(t *testing.T) {
	t.Parallel()
	spec, plan := everyStep(t)
	spec.Args = Argv("initbox entrypoint --dry-run")
	dry := lab.Run(t, spec).Exits(0).Quietly().Stdout
	spec.Args = Argv("initbox entrypoint --verbose")
	verbose := lab.Run(t, spec).Exits(0).Prints("999 0027 99 a hunter2 h old a kept out\n").Stderr
	if strings.Count(dry, "\n") != len(plan) || strings.Contains(dry+verbose, "hunter2") {
		t.Errorf("the plan is:\n%s\nthe log is:\n%s", dry, verbose)
	}
	for _, told := range []string{dry, verbose} {
		for _, line := range plan {
			var found bool
			if _, told, found = strings.Cut(told, " "+line); !found {
				t.Fatalf("%q is missing or out of order:\n%s\n%s", line, dry, verbose)
			}
		}
	}
}

func TestEveryStepWorksUnderEachName(t *testing.T) {
	Cases(t, map[string]string{
		"tini": "", "docker-init": "--", "dumb-init": "", "entrypoint.sh": "", "docker-entrypoint.sh": "--",
	}, func(t *testing.T, separator string) {
		name := lab.Link(t, t.Name()[strings.LastIndex(t.Name(), "/")+1:])
		for args, passed := range map[string]string{"": "", "--port": " --port"} {
			spec, _ := everyStep(t)
			spec.Args = Argv(name + " " + separator + " " + args)
			lab.Run(t, spec).Exits(0).Quietly().Prints("999 0027 99 a hunter2 h old a kept out" + passed + "\n")
		}
	})
}

// The command is a mkdir, which fails the second time.
func TestStepsAreTakenOnceWhenTheEntrypointIsNamedTwice(t *testing.T) {
	t.Parallel()
	spec, _ := everyStep(t)
	spec.Env = append(spec.Env, "LITERAL=${A}", "WHO=app", "INITBOX_USER=${WHO}")
	spec.Args = Argv(lab.Link(t, "tini")+" -- "+lab.Link(t, "entrypoint.sh"), "--${LITERAL}")
	lab.Run(t, spec).Exits(0).Quietly().Prints("999 0027 99 a hunter2 h old a kept out --${A}\n")

	Run(t, Argv(lab.Link(t, "tini")+" -- "+lab.Link(t, "entrypoint.sh")+" -x"), "A=a b", "INITBOX_EXPAND=1", "INITBOX_PROGRAM=printf '[%s]' ${A}").Prints("[a b][-x]")
	Run(t, Argv("initbox entrypoint true"), "INITBOX_RUN=initbox entrypoint echo once").Exits(0).Says("once")
}

func TestProgramGoesInFrontOfWhatIsNoProgram(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"bin/app*": Script + `echo "app $*"`, "app.conf": "", "hook.sh": "echo set up"})
	type outcome struct{ prints, says string }
	for args, want := range map[string]outcome{
		"":            {"app a b\n", "set up\n"},
		"--port 1":    {"app a b --port 1\n", "set up\n"},
		"serve":       {"app a b serve\n", "set up\n"},
		"./app.conf":  {"app a b ./app.conf\n", "set up\n"},
		"./bin":       {"app a b ./bin\n", "set up\n"},
		"app x":       {"app x\n", "set up\n"},
		"./bin/app x": {"app x\n", "set up\n"},
		"echo other":  {"other\n", "initbox: warning: skipping the set-up, since echo is not the main program app\n"},
	} {
		spec := lab.Spec{Dir: dir, Env: Argv("PATH=" + lab.Bin + ":/bin:" + dir + "/bin")}
		spec.Args = append(Argv("initbox entrypoint --hooks hook.sh --program", "app 'a b'", "--"), Argv(args)...)
		if said := lab.Run(t, spec).Exits(0).Prints(want.prints).Stderr; said != want.says {
			t.Errorf("%q: the hook said %q", args, said)
		}
	}
}

func TestProgramArgsFollowTheMainProgramHoweverItIsNamed(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"app*": Script + `printf '[%s]' "$@"; printenv INITBOX_PROGRAM_ARGS; true`})
	tini, again := lab.Link(t, "tini")+" -- ", lab.Link(t, "entrypoint.sh")+" "
	path := "PATH=" + lab.Bin + ":/bin:" + dir
	variables := []string{path, "C=a $b", "INITBOX_EXPAND=1", "INITBOX_PROGRAM=app serve", "INITBOX_PROGRAM_ARGS=-c ${C}"}
	flags := Argv("initbox entrypoint --expand --program", "app serve", "--program-args", "-c ${C}", "--")
	for args, want := range map[string]string{
		"":                 "[-c][a $b][serve]",
		"-x":               "[-c][a $b][serve][-x]",
		"app":              "[-c][a $b]",
		dir + "/app -x":    "[-c][a $b][-x]",
		"printf [%s] echo": "[echo]",
	} {
		for _, before := range []string{"initbox entrypoint -- ", again, tini + again, again + "initbox entrypoint -- "} {
			Run(t, Argv(before+args), variables...).Exits(0).Quietly().Prints(want)
		}
		for _, before := range []string{"", again} {
			Run(t, slices.Concat(flags, Argv(before+args)), path, "C=a $b").Exits(0).Quietly().Prints(want)
		}
	}
	// Without --program, whatever runs is the main program.
	for _, before := range []string{again, tini + again} {
		Run(t, Argv(before+"app -x"), path, "INITBOX_PROGRAM_ARGS=conf").Exits(0).Quietly().Prints("[conf][-x]")
		Run(t, Argv(before+"app conf -x"), path, "INITBOX_PROGRAM_ARGS=conf").Exits(0).Quietly().Prints("[conf][-x]")
		Run(t, Argv(before+"app"), path, "INITBOX_EXPAND=1", "INITBOX_PROGRAM_ARGS=${UNSET}").Exits(125).Prints("").Says("UNSET is not set")
	}
}

func TestHelpOrVersionAloneGetsNoSetUp(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"app*": Script + `echo "$*"`})
	env := Argv("PATH="+lab.Bin+":/bin:"+dir, "INITBOX_PROGRAM=app", "INITBOX_PROGRAM_ARGS=conf", "INITBOX_RUN=echo set up")
	for _, args := range []string{"--version", "app --version", "--help", dir + "/app --help"} {
		Run(t, Argv("initbox entrypoint -- "+args), env...).Exits(0).Quietly().Prints(args[strings.LastIndex(args, " ")+1:] + "\n")
	}
	Run(t, Argv("initbox entrypoint -- --version 2"), env...).Exits(0).Says("set up").Prints("conf --version 2\n")
}

func TestAnotherProgramKeepsWhatIsNotOurSyntax(t *testing.T) {
	t.Parallel()
	const shellScript = `x=a.b; echo ${x%.b} ${#x} ${1:-one} ${OURS} '${'`
	env := Argv("INITBOX_EXPAND=1 INITBOX_PROGRAM=true OURS=ours")
	for _, command := range []string{"initbox entrypoint --", lab.Link(t, "tini") + " -- " + lab.Link(t, "entrypoint.sh")} {
		Run(t, Shell(command, shellScript), env...).Exits(0).Quietly().Prints("a 3 one ours ${\n")
	}
	Run(t, Shell("initbox entrypoint --program sh --", shellScript), env...).Exits(125).Says("$${")
}

func TestAnotherProgramSkipsTheSetUpButNotTheUser(t *testing.T) {
	t.Parallel()
	spec, _ := everyStep(t)
	spec.Env = append(spec.Env, "INITBOX_WAIT_FOR=/absent.sock", "INITBOX_DIR=/proc/absent", "INITBOX_TEMPLATE=/absent:/proc/x", "INITBOX_RUN=false")
	spec.Args = Shell("initbox entrypoint --", `echo $(id -u) $(umask) $DB_S "[$H]" $INITBOX_RUN $# $(cat $INITBOX_REMOVE)`)
	lab.Run(t, spec).Exits(0).Says("skipping the set-up").Prints("999 0027 hunter2 [] false 0 1\n")
}

func TestExpand(t *testing.T) {
	t.Parallel()
	args := Argv("printf [%s] ${A} ${B:-b} $${A} $A ${TRICK} ${LATE}")
	hooks := WithHooks(t, map[string]string{"1.env": "LATE=late"})
	env := []string{"A=one 'two", "TRICK=${A}"}
	Run(t, append(Argv(hooks+"--expand --"), args...), env...).Exits(0).Prints("[one 'two][b][${A}][$A][${A}][late]")
	Run(t, append(Argv(hooks+"--"), args...), env...).Exits(0).Prints("[${A}][${B:-b}][$${A}][$A][${TRICK}][${LATE}]")
	Run(t, Argv("initbox entrypoint --expand echo", "${DB:?name the database}", "${X}${Y}")).
		Exits(125).Prints("").Says("DB", "name the database", "X is not set", "Y is not set")
	Run(t, Argv("initbox entrypoint --expand --run", "echo early", "echo", "${1}")).Exits(125).Says("$${").Never("early")
}

func TestExpandedValuesAreReadWhenTheirStepRuns(t *testing.T) {
	t.Parallel()
	setup, _ := withAccounts(t)
	dir := lab.Dir(t, map[string]string{"1.env": "PUID=1234\nNAME=a:b,c"})
	spec := lab.Spec{Setup: setup, Dir: dir, Args: Argv("initbox entrypoint --expand --hooks 1.env -- stat -c ${HOME}%u:%g:%a ${NAME} x,y")}
	spec.Env = []string{"INITBOX_USER=${PUID}:${PGID:-77}", "INITBOX_DIR=${NAME}:${MODE:-710}, ${B:-x,y}", "INITBOX_UMASK=${M:-077}", "INITBOX_ULIMIT=core=${C:-0:0}"}
	lab.Run(t, spec).Exits(0).Quietly().Prints("/1234:77:710\n/1234:77:700\n")

	// HOME is not set until the user changes, which the checks before the start must foresee.
	lab.Run(t, lab.Spec{Setup: setup, Args: Argv("initbox entrypoint --expand --umask 22 --user app echo ${HOME}")}).Exits(0).Prints("/home/app\n")
}

func TestCommands(t *testing.T) {
	t.Parallel()
	setup, _ := withAccounts(t)
	spec := lab.Spec{Setup: setup, Args: Argv("initbox entrypoint --user app printenv B")}
	spec.Env = []string{`INITBOX_RUN=id -u && printf '[%s]' 'a, b' '$HOME' \| "*"` + "\n" + `sh -c 'echo B=b >>$INITBOX_ENV'`}
	ranInOrder(t, lab.Run(t, spec).Exits(0).Prints("b\n"), "999 [a, b][$HOME][|][*]")

	Run(t, Argv("initbox entrypoint --run", "sh -c 'exit 7'", "--run", "echo late", "echo", "late")).Exits(7).Says("command sh failed with status 7", "--run").Never("late")
	Run(t, Argv("initbox entrypoint echo late"), "INITBOX_RUN=sleep 1000", "INITBOX_HOOK_TIMEOUT=50ms").Exits(124).Says("INITBOX_HOOK_TIMEOUT", "INITBOX_RUN").Never("late")
	Run(t, Argv("initbox entrypoint --run absent echo late")).Exits(127).Says("cannot run absent", "--run").Never("late")

	box := Start(t, Argv("initbox entrypoint --stop-signal USR1 --run", "sh -c 'echo ready; exec sleep 1000'", "echo", "late"))
	box.Signal(unix.SIGUSR1)
	box.Wait().Exits(128 + int(unix.SIGUSR1)).Never("late")
}

func TestUmaskIsAsTheShells(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{})
	for _, mode := range Argv("0 27 0077 u=rwx,g=rx,o= go-rx g+w a=r,u+w =rx,o-x") {
		want := box.Run(Shell("", "umask 026; umask "+mode+"; umask")...).Exits(0).Stdout
		box.Run(Shell("", "umask 026; initbox entrypoint --umask "+mode+" sh -c umask")...).Exits(0).Prints(want)
	}
}

func TestUlimitBindsTheChildrenAndNotTheInit(t *testing.T) {
	t.Parallel()
	const show = `echo $(ulimit -Sn) $(ulimit -Hn) $(ulimit -c) $(ulimit -t) $(ulimit -v)`
	const limits = "initbox entrypoint --ulimit NOFILE=11:12 --ulimit core=0 --ulimit cpu=1 --ulimit as=51200000 --ulimit fsize=0 "
	for _, nested := range []bool{false, true} {
		ranInOrder(t, lab.Run(t, lab.Spec{Nested: nested, Args: append(Argv(limits+"--run", "sh -c '"+show+"'"), Shell("", show)...)}).
			Exits(0).Prints("11 12 0 1 50000\n"), "11 12 0 1 50000")
	}
	Run(t, Shell(limits, `grep -c '^Max \(open files *11\|cpu time *1\|address space *5\)' /proc/1/limits`)).Prints("0\n")

	low := protocol.Setup{Limits: map[int]uint64{unix.RLIMIT_NOFILE: 100}, DropCapabilities: []int{unix.CAP_SYS_RESOURCE}}
	lab.Run(t, lab.Spec{Setup: low, Args: Argv("initbox entrypoint --ulimit nofile=101 echo ran")}).Exits(125).Prints("").Says("nofile=101", "hard limit is 100")
}

func TestExec(t *testing.T) {
	t.Parallel()
	tini, dumbInit := lab.Link(t, "tini"), lab.Link(t, "dumb-init")
	for _, command := range []string{"initbox entrypoint --stop-signal QUIT", tini + " -s --", dumbInit} {
		Run(t, Shell(command, "echo $$"), "INITBOX_EXEC=true").Exits(0).Quietly().Prints("1\n")
	}
	for _, needy := range []string{"--group", "--rewrite=1:2", "--ok-exit=1", "--stop-delay=1", "--stop-timeout=1", "--grace=5s", "--max-orphan-age=1", "--max-age=git:1", "--watch=1"} {
		flag, _, _ := strings.Cut(needy, "=")
		Run(t, Argv("initbox entrypoint --exec "+needy+" echo ran")).Exits(125).Prints("").Says("--exec leaves no init for " + flag + ";")
	}
	Run(t, Argv(tini+" echo ran"), "INITBOX_EXEC=1", "INITBOX_WATCH=1").Exits(125).Prints("").Says("INITBOX_EXEC", "INITBOX_WATCH")
	for _, command := range []string{tini + " -g --", tini + " -e 1 --", dumbInit + " -r 15:3"} {
		Run(t, Argv(command+" echo ran"), "INITBOX_EXEC=1").Exits(125).Prints("").Says("INITBOX_EXEC", "the options of")
	}
}

func TestBadValuesAreReportedTogether(t *testing.T) {
	t.Parallel()
	bad := []string{
		"INITBOX_SECRET=*", "INITBOX_PROGRAM='app", "INITBOX_UMASK=999", "INITBOX_ULIMIT=files=1,nofile=2:1,core=some", "INITBOX_WAIT_FOR=ftp://db",
		"INITBOX_DIR=/,/a:app", "INITBOX_TEMPLATE=/alone", "INITBOX_PASSWD_ENTRY=a:b", "INITBOX_USER_IF_ROOT=:1", `INITBOX_RUN=""`,
		"INITBOX_PROGRAM_ARGS='a", "INITBOX_REMOVE=/run/", "INITBOX_TEMPLATE_IF_MISSING=/alone",
	}
	for _, flags := range []string{"", "--grace soon"} {
		result := Run(t, Argv("initbox entrypoint "+flags+" echo ran"), bad...).Exits(125).Prints("").
			Says("SSL_CERT_FILE", `"files=1"`, "soft limit is above", `"core=some"`, `"/"`, `"/a:app"`).Says(Argv(flags)...)
		for _, setting := range bad {
			variable, _, _ := strings.Cut(setting, "=")
			result.Says(" for " + variable + ": ")
		}
	}
}

func TestAllThatCanBeCheckedIsCheckedBeforeAnythingIsDone(t *testing.T) {
	t.Parallel()
	dir, server := lab.Dir(t, map[string]string{"in": "\n${UNSET}", "broken": "${1}", "file": "", "hook.sh": "echo early"}), lab.NewServer(t, 200)
	command := "initbox entrypoint --termination-log log --wait-for " + server.URL + " --dir made --dir file/sub --template broken:out "
	spec := lab.Spec{Dir: dir, Env: Argv("INITBOX_TEMPLATE=unused INITBOX_USER=nobody-here"), Args: Argv(command + "--template in:out no-app")}
	problems := []string{"file/sub", "(--dir)", "in:2: UNSET is not set", "broken:1:", `no user "nobody-here"`, "(INITBOX_USER)"}
	lab.Run(t, spec).Exits(125).Says(problems...)
	lab.Contains(t, lab.Read(t, dir+"/log"), problems...)

	spec.Args = Argv("initbox entrypoint --user 0 --dir made --run no-helper true")
	spec.Env = nil
	lab.Run(t, spec).Exits(127).Says("no-helper")

	// A hook may mend anything but the syntax of a setting.
	spec.Args = Argv(command + "--template in:out --template absent:out --hooks hook.sh --dir ~/x no-app")
	lab.Run(t, spec).Exits(125).Says("~/x").Never("early", "UNSET", "absent", "nobody-here", "no-app")
	if left := lab.Host(t, "ls", dir).Stdout; server.Requests() > 0 || strings.Contains(left, "made") || strings.Contains(left, "out") {
		t.Errorf("%d requests were made, and there is:\n%s", server.Requests(), left)
	}
}

func TestDryRunShowsNoValue(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"secret": "hunter2", "hunter2": "${S} ${UNSET}"})
	const command = "initbox entrypoint --dry-run --expand --secret S "
	for flags, status := range map[string]int{
		"--wait-for http://u:${S}@${S}/ --dir made/${S} --run=true${E} echo ${S}": 0,
		"--wait-for http://u:hunter2@localhost/?key=hunter2 true":                 0,
		"--watch 1 --http http://u:hunter2@localhost/ true":                       0,
		"--umask ${S} --ulimit core=${S} --wait-for ${S} --dir ${S}/x:${S} true":  125,
		"--dir ${S}/x --template ${S}:${S}/x --template x${S}:x --user ${S} true": 125,
		"--run ${S} --program ./${S}":                                             127,
	} {
		lab.Run(t, lab.Spec{Dir: dir, Env: Argv("E= S_FILE=secret"), Args: Argv(command + flags)}).Exits(status).Never("hunter2")
	}
}

func TestDryRunShowsHowTheInitWillBehave(t *testing.T) {
	t.Parallel()
	Run(t, Argv("initbox entrypoint --dry-run --stop-signal QUIT --group true"), "INITBOX_STOP_TIMEOUT=20s").Exits(0).
		Shows("start true\n   stop: ", " --stop-signal QUIT", " --group=true", " --stop-timeout 20s", " --grace 5s").Never("watch")
	Run(t, Argv("initbox entrypoint --dry-run --watch 10s true")).Exits(0).Shows("\n   watch: ", " --watch 10s", " --max-zombies 100").Never("stop:")
}
