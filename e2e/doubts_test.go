package e2e

import (
	"strings"
	"testing"

	"initbox/e2e/lab"
)

// The tables of entrypoint and its package doubt have more cases. These show that a doubtful
// value keeps its meaning, and is told of once, in a start and in a dry run.
func TestDoubtfulValueGetsAWarningAndKeepsItsMeaning(t *testing.T) {
	type start struct{ variable, file, shows, prints, says string }
	cases(t, map[string]start{
		"no --expand":        {"INITBOX_DIR=${PGDATA}", "", "ls -d *PG*", "${PGDATA}", "INITBOX_EXPAND"},
		"two paths":          {"INITBOX_DIR=./a ./b", "", "ls -d a*/b", "a ./b", "one path"},
		"a uid for a mode":   {"INITBOX_DIR=data:1500", "", "stat -c %a data", "1500", "--user"},
		"a list of commands": {"INITBOX_RUN=touch -- hunter2 && b", "", "ls -d '&&' b | xargs", "&& b", "&& is passed on as text"},
		"a mode for a umask": {"INITBOX_UMASK=644", "", "umask", "0644", "022"},
		"$ in an env file":   {"INITBOX_ENV_FILE=file", "\nA=/hunter2:$PATH", `echo "${A#*:}"`, "$PATH", "A in file:2: nothing is expanded"},
		"two in an env file": {"INITBOX_ENV_FILE=file", "export A=hunter2 B=2", `echo "${A#* } [$B]"`, "B=2 []", "one value"},
		"envsubst's syntax":  {"INITBOX_TEMPLATE=file:out", "$host\n$PGDATA\n", "tail -1 out", "$PGDATA", "file:2: $PGDATA stays"},
		"nginx's suffix":     {"INITBOX_TEMPLATE=in:out", "", "ls out", "a.conf.template", "out/a.conf.template keeps the .template"},
		"a secret's pointer": {"INITBOX_SECRET=S_FILE", "hunter2", `echo "[$S]"`, "[]", "without _FILE"},
	}, func(t *testing.T, c start) {
		for _, flags := range []string{"--dry-run", ""} {
			spec := lab.Spec{Dir: lab.Dir(t, map[string]string{"file": c.file, "in/a.conf.template": ""}), Env: []string{c.variable, "PGDATA=/pg", "S_FILE=file"}}
			spec.Args = shell("initbox entrypoint "+flags, c.shows)
			result := lab.Run(t, spec).Exits(0).Says("warning: ", c.says)
			if strings.Count(result.Stderr, "\n") != 1 || strings.Contains(result.Stderr, "hunter2") {
				t.Errorf("stderr: %s", result.Stderr)
			}
			if flags == "" {
				result.Prints(c.prints + "\n")
			}
		}
	})
}

func TestUIDForAModeDoesNotLockTheUserOutInSilence(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	lab.Run(t, lab.Spec{Dir: lab.Dir(t, nil), Args: argv("initbox entrypoint --dir data:1000 --user 1000 true")}).Exits(0).Says(`"data:1000" for --dir`, "not a uid")
}

func TestHomeInAStepBeforeTheChangeOfUserGetsAWarning(t *testing.T) {
	t.Parallel()
	setup, _ := withAccounts(t)
	spec := lab.Spec{Setup: setup, Env: argv("HOME="+lab.Dir(t, nil), "INITBOX_EXPAND=1", "INITBOX_DIR=${HOME}/.cache")}
	spec.Args = argv("initbox entrypoint --user app true")
	lab.Run(t, spec).Exits(0).Says("warning", "INITBOX_DIR", "before the change of user")
	spec.Args = argv("initbox entrypoint --user 1234 true") // This one keeps the HOME.
	lab.Run(t, spec).Exits(0).Quietly()
}

func TestMainProgramBehindAnotherGetsAWarning(t *testing.T) {
	t.Parallel()
	env := argv("INITBOX_PROGRAM=echo INITBOX_PROGRAM_ARGS=conf")
	for _, args := range [][]string{shell("", `cd /;"echo" x`), argv("env /bin/echo x"), argv("initbox init -- echo x")} {
		run(t, argv("initbox entrypoint --", args...), env...).Exits(0).Prints("x\n").Says("warning", "neither the set-up nor INITBOX_PROGRAM_ARGS")
	}
	run(t, shell("initbox entrypoint --", "exec initbox entrypoint -- echo x"), env...).Exits(0).Quietly().Prints("conf x\n")
	run(t, argv("initbox entrypoint -- true /etc/echo"), env...).Exits(0).Quietly()
}

func TestMisspeltUserInAnEnvFileIsNotCalledLate(t *testing.T) {
	t.Parallel()
	run(t, argv(withHooks(t, map[string]string{"1.env": "INITBOX_USER_IF_ROT=app"})+"true")).Exits(0).Says("did you mean INITBOX_USER_IF_ROOT?").Never("late")
}

func TestNoArgumentOfACommandReachesTheLog(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{`--run=["true","-phunter2"]`, "--run=true -p hunter2 'x", "--run= true\rhunter2\r'", "--program-args=hunter2 'x", "--program-args=hunter2 && x"} {
		run(t, argv("initbox entrypoint --hooks /bin/false", setting, "true")).Says(" value ").Never("hunter2")
	}
}

func TestMisspeltVariableGetsAWarning(t *testing.T) {
	t.Parallel()
	for typed, meant := range map[string]string{
		"INITBOX_USER_IF_ROT": "INITBOX_USER_IF_ROOT", "INITBOX_DIRS": "INITBOX_DIR", "INITBOX_WAITFOR": "INITBOX_WAIT_FOR", "INITBOX_USER_NAME": "INITBOX_USER",
		"initbox_user": "INITBOX_USER", "INIT_BOX_USER": "INITBOX_USER", "INTIBOX_USER": "INITBOX_USER", "INITBOX_env-file": "INITBOX_ENV_FILE",
	} {
		for _, command := range []string{"initbox entrypoint", lab.Link(t, "tini") + " --", lab.Link(t, "entrypoint.sh")} {
			run(t, argv(command+" true"), typed+"=hunter2").Exits(0).Says(`warning: unknown variable "`+typed+`"`, "did you mean "+meant+"?").Never("hunter2")
		}
	}
	for command, typed := range map[string]string{
		"init true": "INITBOX_STOP_SIGNL", "health": "INITBOX_MAX_ZOMBIE", "wrap true": "INITBOX_TIMEOUT", "inspect": "INITBOX_INSPECT_JSN",
	} {
		run(t, argv("initbox "+command), typed+"=1").Exits(0).Says(typed, "did you mean")
	}
}

func TestVariableOfAServiceOrOfAnotherCommandGetsNoWarning(t *testing.T) {
	t.Parallel()
	env := argv("INITBOX_VERSION=1 INITBOX_IMAGE=x INITBOX_DONE=/x INITBOX_ENV=/x INITBOX_JSON=no INITBOX_LINK=tini INITBOX_HOOK_TIMEOUT=1 INITBOX_GRACE=1 " +
		"INITBOX_WRAP_GRACE=1 INITBOX_WRAP_VERBOSE=no INITBOX_INSPECT_ALL=no INITDB_USER=x INFOBOX_USER=x")
	for _, service := range argv("INITBOX INITBOX_INSPECT INITBOX_WATCH") {
		for _, ending := range argv("PORT PORT_9090_TCP PORT_9090_TCP_ADDR PORT_9090_TCP_PORT SERVICE_HOST SERVICE_PORT SERVICE_PORT_HTTP") {
			env = append(env, service+"_"+ending+"=x")
		}
	}
	for _, command := range []string{"init true", "entrypoint true", "health", "wrap true", "inspect"} {
		run(t, argv("initbox "+command), env...).Exits(0).Quietly()
	}
}
