package entrypoint_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

// Each start also has a removal, which comes before most steps and must not have happened.
func TestWhatCannotBeObeyedIsRefusedBeforeAnythingIsDone(t *testing.T) {
	type start struct{ setting, file, says string }
	Cases(t, map[string]start{
		"a pipe":                  {"--run=echo hunter2 | cat", "", "| needs a shell"},
		"a redirection":           {"--run=echo a >b", "", "sh -c"},
		"a wildcard":              {"--run=rm *.log", "", "* needs a shell"},
		"a bare name":             {"--run=echo $PGDATA", "", "${NAME}"},
		"a substitution":          {"--program-args=$(id -u)", "", "hook"},
		"cd":                      {"--run=cd x && rm -r keep", "", "cd is a part of the shell"},
		"an assignment":           {"--run=PGPASSWORD=hunter2 psql", "", "--set"},
		"a JSON list":             {`--run=["true","-phunter2"]`, "", "JSON"},
		"an open quote":           {"--run=true -p hunter2 'x", "", "never closed"},
		"two programs":            {"--program=true && true", "", "--run"},
		"a comma":                 {"INITBOX_RUN=load a,b", "", "&&"},
		"a comma in INITBOX_SET":  {"INITBOX_SET=DN=CN=hunter2,DC=com", "", "ambiguous"},
		"a uid for a mode":        {"--dir=d:1000", "", "--user"},
		"a mode for a umask":      {"--umask=600", "", "077"},
		"KiB for bytes":           {"--ulimit=stack=8192", "", "1024"},
		"an empty part":           {"--dir=x/${APP:-}", "", "empty"},
		"a part that is a slash":  {"--dir=x/${SLASH}", "", "empty"},
		"an empty start":          {"--template=file:${APP:-}/etc/conf", "", "empty"},
		"two paths":               {"INITBOX_DIR=./a ./b", "", "several paths"},
		"a tilde":                 {"--dir=~/data", "", "whole path"},
		"a wildcard in a path":    {"--env-file=*.env", "", "only in --remove"},
		"quotes round a path":     {`INITBOX_DIR="/data"`, "", "quotes"},
		"a bare name in a URL":    {"--wait-for=http://u:hunter2@$DB/?token=hunter2", "", "${NAME}"},
		"a bare name for a user":  {"--user=$PUID", "", "${NAME}"},
		"an empty flag":           {"--user=", "", "empty"},
		"an empty switch":         {"--group=", "", "empty"},
		"a misspelt variable":     {"INITBOX_USR=hunter2", "", "did you mean INITBOX_USER?"},
		"an unknown variable":     {"INITBOX_UID=1000", "", `"INITBOX_UID"`},
		"a late setting":          {"--env-file=file", "INITBOX_UMASK=077", "file:1: INITBOX_UMASK comes too late"},
		"a late misspelling":      {"--env-file=file", "INITBOX_USR=app", "INITBOX_USR"},
		"a setting in --set":      {"--set=INITBOX_DIR=x", "", "too late"},
		"$$ in an env file":       {"--env-file=file", "\nA=hunter2$$x", "file:2: Compose"},
		"unset in an env file":    {"--env-file=file", "A=a$hunter2", "single quotes"},
		"$() in an env file":      {"--env-file=file", `A="$(hunter2)"`, ".envsh"},
		"an empty secret":         {"--secret=S", "\r\n", "it is empty"},
		"two underscores":         {"--secret=PW", "hunter2", "PW__FILE"},
		"a secret's pointer":      {"--secret=S_FILE", "hunter2", "without _FILE"},
		"a secret in lower case":  {"--secret=s", "hunter2", "write S"},
		"a pattern with no end":   {"--secret=APP_*", "", "'APP_*__FILE'"},
		"a pattern for any file":  {"--secret=APP_*_FILE", "", "'APP_*__FILE'"},
		"a misspelt main program": {"--program=ecko", "", "ecko is not found"},
		"envsubst's syntax":       {"--template=file:out", "$host\n$PGDATA\n", "file:2: $PGDATA is ambiguous"},
		"an unknown scope":        {"--chown=some", "", "on-mismatch"},
	}, func(t *testing.T, c start) {
		dir := lab.Dir(t, map[string]string{"file": c.file, "x/keep": "", "stale": ""})
		for _, command := range []string{"initbox entrypoint --remove stale", "initbox entrypoint --remove stale --dry-run"} {
			spec := lab.Spec{Dir: dir, Env: Argv("PGDATA=/pg SLASH=/ S_FILE=file PW__FILE=file"), Args: Argv(command)}
			if strings.HasPrefix(c.setting, "--") {
				spec.Args = append(spec.Args, c.setting)
			} else {
				spec.Env = append(spec.Env, c.setting)
			}
			spec.Args = append(spec.Args, "--", "echo", "started")
			result := lab.Run(t, spec).Exits(125).Says(c.says)
			if strings.Count(result.Stderr, "\n") != 1 || strings.Contains(result.Stderr, "hunter2") || result.Stdout == "started\n" {
				t.Errorf("stdout: %s\nstderr: %s", result.Stdout, result.Stderr)
			}
		}
		lab.Host(t, "ls", dir).Prints("file\nstale\nx\n")
	})
}

func TestSettingMeansWhatItDoesInAShell(t *testing.T) {
	type start struct{ setting, shows, prints string }
	Cases(t, map[string]start{
		"a variable without --expand": {"INITBOX_DIR=${X}", "ls -d a*", "a b"},
		"a path with a space":         {"INITBOX_DIR=./my data", "ls -d my*a", "my data"},
		"a dollar sign":               {"INITBOX_DIR=a$$b", "ls -d a*", "a$b"},
		"an env file's path":          {"INITBOX_ENV_FILE=${NAME}.env", "echo $A", "loaded"},
		"a hook's path":               {"INITBOX_HOOKS=${NAME}.env", "echo $A", "loaded"},
		"two commands":                {"INITBOX_RUN=rm -rf cache && ls data", "ls -d [cd]* data/*", "data\ndata/precious"},
		"two lines":                   {"INITBOX_RUN=touch 1\r\n\r\ntouch \\\n 2 &&\n touch 3\n", "echo [0-9]*", "1 2 3"},
		"single quotes":               {"INITBOX_RUN=touch '${X}'", "ls -d ??X?", "${X}"},
		"one piece of text":           {"INITBOX_RUN=touch ${X} ${STAR}", "ls -d a* ?", "*\na b"},
		"words":                       {"INITBOX_RUN=touch ${X|words} ${UNSET|words}", "echo ?", "a b"},
		"an option, if set":           {"INITBOX_RUN=touch ${X:+1 2} ${UNSET:+3}", "echo ?", "1 2"},
		"--set":                       {"INITBOX_SET=L=1,2,B=${X}/${L},O=x=1${COMMA:-,}y=2", `echo "$L|$B|$O"`, "1,2|a b/1,2|x=1,y=2"},
	}, func(t *testing.T, c start) {
		dir := lab.Dir(t, map[string]string{"my.env": "A=loaded", "cache/x": "", "data/precious": ""})
		spec := lab.Spec{Dir: dir, Env: []string{c.setting, "X=a b", "NAME=my", "STAR=*", "LC_ALL=C"}, Args: Shell("initbox entrypoint", c.shows)}
		lab.Run(t, spec).Exits(0).Prints(c.prints + "\n").Never("initbox")
	})
}

func TestProgramArgsAreExpandedWithoutExpand(t *testing.T) {
	t.Parallel()
	args := Argv("initbox entrypoint --program-args", "'[%s]' --password ${PW} ${EMPTY} ${OPTS|words}", "printf", "${PW}")
	Run(t, args, "PW=a 'b", "EMPTY=", "OPTS= -x\t-y\n").Exits(0).Quietly().Prints("[--password][a 'b][][-x][-y][${PW}]")
	Run(t, Argv("initbox entrypoint --expand printf [%s] ${OPTS|words} ${NONE|words} ${NONE:+-d} ${OPTS:+-o}"), "OPTS=-x *").Exits(0).Prints("[-x][*][-o]")
}

func TestHomeInAStepBeforeTheChangeOfUserIsRefused(t *testing.T) {
	t.Parallel()
	setup, _ := withAccounts(t)
	spec := lab.Spec{Setup: setup, Env: Argv("HOME="+lab.Dir(t, nil), "INITBOX_DIR=${HOME}/.cache")}
	spec.Args = Argv("initbox entrypoint --user app true")
	lab.Run(t, spec).Exits(125).Says("INITBOX_DIR", "before the change of user")
	spec.Args = Argv("initbox entrypoint --user 1234 true") // This one keeps the HOME.
	lab.Run(t, spec).Exits(0).Quietly()
}

func TestMainProgramBehindAnotherIsRefused(t *testing.T) {
	t.Parallel()
	env := Argv("INITBOX_PROGRAM=echo INITBOX_PROGRAM_ARGS=conf")
	for _, args := range [][]string{Shell("", "exec echo x"), Shell("", `cd /;"echo" x`), Argv("env A=1 /bin/echo x"), Argv("timeout -s 9 5 echo x")} {
		Run(t, Argv("initbox entrypoint --", args...), env...).Exits(125).Prints("").Says("cannot start echo through "+args[0], "INITBOX_PROGRAM")
	}
	Run(t, Argv("initbox entrypoint -- initbox init --group echo x"), env...).Exits(125).Prints("").Says("put -- before")
	for _, args := range [][]string{Shell("", "exec initbox entrypoint -- echo x"), Argv("initbox init --group -- echo x")} {
		Run(t, Argv("initbox entrypoint --", args...), env...).Exits(0).Quietly().Prints("conf x\n")
	}
}

// As in "psql -U postgres", the main program's name is only an argument here.
func TestAnotherProgramGetsOneLine(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{Argv("true -U echo"), Shell("", "true -U echo")} {
		result := Run(t, Argv("initbox entrypoint --program echo --run false --", args...)).Exits(0).Says("skipping the set-up, since " + args[0])
		if strings.Count(result.Stderr, "\n") != 1 {
			t.Errorf("stderr: %s", result.Stderr)
		}
		Run(t, Argv("initbox entrypoint --program echo --program-args conf --", args...)).Exits(0).Says("skipping")
		Run(t, Argv("initbox entrypoint --program echo --", args...)).Exits(0).Quietly()
	}
}

func TestNoPasswordOrTokenReachesAnError(t *testing.T) {
	t.Parallel()
	closed := strings.TrimPrefix(lab.NewSite(t).Address, "http://")
	for _, args := range [][]string{
		Argv("initbox init PGPASSWORD=hunter2 psql"),
		Argv("initbox entrypoint --dir /tmp PGPASSWORD=hunter2 psql"),
		Argv("initbox entrypoint --program", "PGPASSWORD=hunter2 psql"),
		Argv("initbox entrypoint --run", " true\rhunter2\r", "true"),
		Argv("initbox entrypoint --program-args", "hunter2 && x", "true"),
		Argv("env INITBOX_WAIT_FOR=postgres://user:hunter2,x:2@ initbox entrypoint true"),
		Argv("initbox entrypoint --set", "PW: hunter2", "true"),
		Argv("initbox entrypoint --run", `"mysql -phunter2"`, "true"),
		Argv("initbox entrypoint --set", "A=hunter2$B", "true"),
		Argv("initbox entrypoint --hook-timeout 20ms --wait-for http://" + closed + "/?token=a@hunter2 true"),
		Argv("initbox entrypoint --watch 1s --http http://no.such.host.test/?token=hunter2 true"),
		Argv("initbox health --http http://" + closed + "/?token=hunter2"),
		Argv("initbox health --json --http http://hunter2@" + closed + "/"),
	} {
		if result := Run(t, args).Never("hunter2"); result.Status == 0 {
			t.Errorf("%q has not failed", args)
		}
	}
}

func TestEmptyFlagIsRefusedByEveryCommand(t *testing.T) {
	t.Parallel()
	for command, status := range map[string]int{
		"init --grace= echo ran": 125, "exec --user= echo ran": 125, "wrap --timeout= echo ran": 125, "health --http=": 1, "inspect --root=": 125, "install --link= " + lab.Dir(t, nil): 125,
	} {
		Run(t, Argv("initbox "+command)).Exits(status).Prints("").Says("the value is empty")
	}
	Run(t, Argv("initbox entrypoint --user", "", "echo", "ran")).Exits(125).Prints("").Says("--user", "empty")
	Run(t, Argv("initbox entrypoint echo ran"), "INITBOX_USER=", "INITBOX_USR=").Exits(0).Quietly()
}

func TestMisspeltVariableStopsAStartAndWarnsOtherwise(t *testing.T) {
	t.Parallel()
	for typed, meant := range map[string]string{
		"INITBOX_USER_IF_ROT": "INITBOX_USER_IF_ROOT", "INITBOX_DIRS": "INITBOX_DIR", "INITBOX_WAITFOR": "INITBOX_WAIT_FOR", "INITBOX_USER_NAME": "INITBOX_USER",
		"initbox_user": "INITBOX_USER", "INIT_BOX_USER": "INITBOX_USER", "INTIBOX_USER": "INITBOX_USER", "INITBOX_env-file": "INITBOX_ENV_FILE",
	} {
		for _, command := range []string{"initbox entrypoint", lab.Link(t, "tini") + " --", lab.Link(t, "entrypoint.sh")} {
			Run(t, Argv(command+" echo ran"), typed+"=hunter2").Exits(125).Prints("").Says(`unknown variable "`+typed+`"`, "did you mean "+meant+"?").Never("hunter2")
		}
	}
	Run(t, Argv("initbox init echo ran"), "INITBOX_STOP_SIGNL=1").Exits(125).Prints("").Says("did you mean INITBOX_STOP_SIGNAL?")
	for command, typed := range map[string]string{"health": "INITBOX_MAX_ZOMBIE", "wrap true": "INITBOX_TIMEOUT", "inspect": "INITBOX_INSPECT_JSN"} {
		Run(t, Argv("initbox "+command), typed+"=1").Exits(0).Says("warning", typed, "did you mean")
	}
}

func TestVariableOfAServiceOrOfAnotherCommandIsAccepted(t *testing.T) {
	t.Parallel()
	env := Argv("INITBOX_VERSION=1 INITBOX_IMAGE=x INITBOX_ENV=/x INITBOX_JSON=no INITBOX_LINK=tini INITBOX_DRY_RUN=false INITBOX_GRACE=1 " +
		"INITBOX_WRAP_GRACE=1 INITBOX_WRAP_VERBOSE=no INITBOX_INSPECT_ALL=no INITDB_USER=x INFOBOX_USER=x")
	for _, service := range Argv("INITBOX INITBOX_INSPECT INITBOX_WATCH") {
		for _, ending := range Argv("PORT PORT_9090_TCP PORT_9090_TCP_ADDR PORT_9090_TCP_PORT SERVICE_HOST SERVICE_PORT SERVICE_PORT_HTTP") {
			env = append(env, service+"_"+ending+"=x")
		}
	}
	for _, command := range []string{"init true", "entrypoint true", "exec true", "health", "wrap true", "inspect"} {
		Run(t, Argv("initbox "+command), env...).Exits(0).Quietly()
	}
}

func TestInitDoesNotIgnoreTheEntrypointsVariables(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	for _, variable := range Argv("INITBOX_USER=1234 INITBOX_DRY_RUN=true INITBOX_DIR=/data") {
		name, _, _ := strings.Cut(variable, "=")
		Run(t, Argv("initbox init echo ran"), variable).Exits(125).Prints("").Says(name, "initbox entrypoint")
	}
	script := lab.Dir(t, map[string]string{"entrypoint.sh*": Script + "echo ran"}) + "/entrypoint.sh"
	Run(t, Argv("initbox init "+script), "INITBOX_USER=1234").Exits(125).Prints("")
	for _, args := range [][]string{
		Argv("initbox init -- initbox entrypoint id -u"),
		Argv("initbox init " + lab.Link(t, "entrypoint.sh") + " id -u"),
		Shell("initbox init", "exec initbox entrypoint id -u"),
		Argv("initbox entrypoint --exec -- initbox init id -u"),
	} {
		Run(t, args, "INITBOX_USER=1234").Exits(0).Quietly().Prints("1234\n")
	}
	Run(t, Argv("initbox init -- initbox entrypoint echo ran"), "INITBOX_DRY_RUN=true").Exits(0).Prints("1. exec echo ran\n")
}

func TestEnvironmentThatIsTooLargeIsRefusedBeforeAnyStep(t *testing.T) {
	t.Parallel()
	lines := "V=" + strings.Repeat("x", 100<<10) + "\n"
	for i := range 30 {
		lines += fmt.Sprintf("V%d=$V\n", i)
	}
	dir := lab.Dir(t, map[string]string{"env": lines, "endless": lines + strings.Repeat("A=$V\n", 150_000), "hook.sh": "echo hook"})
	spec := lab.Spec{Dir: dir, Setup: protocol.Setup{Limits: map[int]uint64{unix.RLIMIT_STACK: 8 << 20}}}
	spec.Args = Argv("initbox entrypoint --env-file env --dir made --hooks hook.sh true")
	lab.Run(t, spec).Exits(125).Says("the environment is too large").Never("hook")
	spec.Args = Argv("initbox entrypoint --env-file endless true")
	lab.Run(t, spec).Exits(125).Says("over 16 MiB")
	lab.Host(t, "ls", dir).Never("made")
}
