package e2e

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"initbox/e2e/lab"
)

// runningImage starts a container whose image has a set-up, and returns a function that does what "docker exec" does.
// The runtime's root lacks CAP_SYS_PTRACE, so it may not read the workload's environment.
func runningImage(t *testing.T, nested bool, flags string) (dir string, box *lab.Box, enter func(...string) lab.Result) {
	lab.NeedRoot(t)
	lab.Need(t, "nsenter", "setpriv")
	dir = lab.Dir(t, map[string]string{"env": "A=a", "secret": "s", "in": "first", "hook.sh": "echo hook >>log", "log": "", "termination": ""})
	lab.Must(t, os.Chmod(dir+"/log", 0o666))
	env := strings.Split(`S_FILE=secret
INITBOX_ENV_FILE=env
INITBOX_SECRET=S
INITBOX_SET=B=${A}${S}
INITBOX_UMASK=027
INITBOX_ULIMIT=nofile=999
INITBOX_REMOVE=data/*.pid
INITBOX_HOOKS=hook.sh
INITBOX_DIR=data
INITBOX_TEMPLATE=in:data/conf
INITBOX_RUN=sh -c 'echo migrated >>log'
INITBOX_TERMINATION_LOG=termination
INITBOX_USER=1234`, "\n")
	box = lab.Start(t, lab.Spec{Dir: dir, Env: env, Nested: nested, Args: shell("initbox entrypoint "+flags, "echo $$ >data/app.pid; echo edited >data/conf; echo ready; read _")})
	box.Await("ready")
	return dir, box, func(args ...string) lab.Result {
		t.Helper()
		runtime := argv("nsenter --pid --mount --target "+strconv.Itoa(box.PID())+" setpriv --bounding-set -sys_ptrace,-perfmon env -i -C "+dir, "PATH="+lab.Bin+":/usr/bin:/bin")
		return lab.Host(t, slices.Concat(runtime, env, args)...)
	}
}

func isUntouched(t *testing.T, dir string) {
	t.Helper()
	lab.Host(t, "env", "-C", dir, "sh", "-c", "cat log data/conf termination; ls data").Prints("hook\nmigrated\nedited\napp.pid\nconf\n")
}

const showWorkloadsState = `echo $(id -u) $(umask) $(ulimit -n) $B $PPID`

func TestExecHasTheWorkloadsStateAndNoSetUp(t *testing.T) {
	bothRoles(t, func(t *testing.T, nested bool) {
		dir, _, enter := runningImage(t, nested, "")
		enter(shell("initbox exec --", showWorkloadsState)...).Exits(0).Quietly().Prints("1234 0027 999 as 0\n")
		enter(argv("INITBOX_PROGRAM=echo INITBOX_PROGRAM_ARGS=conf INITBOX_OK_EXIT=1 initbox exec --expand echo ${S}")...).Exits(0).Quietly().Prints("s\n")
		enter(argv("INITBOX_PROGRAM=echo initbox exec no-such-program")...).Exits(127)
		isUntouched(t, dir)
	})
}

func TestExecNeverStaysAndNeverTakesTheSetUp(t *testing.T) {
	t.Parallel()
	spec := scratchImage(t, map[string]string{"etc/initbox/pre-start.d/1.env": "HOOK=ran"})
	spec.Args = argv("initbox exec --set A=1 actor env")
	lab.Run(t, spec).Exits(0).Quietly().Shows("A=1").Never("HOOK")
	run(t, shell("initbox exec", "echo $$"), "INITBOX_WATCH=1s", "INITBOX_RUN=false").Exits(0).Quietly().Prints("1\n")
	run(t, argv("initbox exec --run true true")).Exits(125).Says("unknown flag --run")
}

// A nested entrypoint stands for one in a shared PID namespace, where the workload takes its place.
func TestEntrypointBesideItsWorkloadActsAsExec(t *testing.T) {
	type container struct {
		nested bool
		flags  string
	}
	cases(t, map[string]container{
		"PID 1":                    {},
		"PID 1, with --exec":       {flags: "--exec"},
		"a shared PID namespace":   {nested: true},
		"named twice":              {nested: true, flags: "-- initbox entrypoint --grace 1 --"},
		"with a flag of its own":   {flags: "--wait-for file:///proc"},
		"after a value is dropped": {flags: "--set PATH=/usr/bin"},
	}, func(t *testing.T, c container) {
		dir, _, enter := runningImage(t, c.nested, c.flags)
		enter(shell("INITBOX_OK_EXIT=3 initbox entrypoint --", showWorkloadsState+"; exit 3")...).Exits(3).Prints("1234 0027 999 as 0\n").Says("initbox exec")
		enter(argv("initbox entrypoint --program none -- true")...).Exits(0)
		enter(argv("initbox entrypoint no-such-program")...).Exits(127)
		isUntouched(t, dir)

		// A step that the workload has not had is taken.
		enter(argv("initbox entrypoint --run", "echo new", "true")...).Exits(0).Says("new\n")
		isUntouched(t, dir)
	})
}

func TestSetUpIsNotRepeatedWhileItIsUnderWay(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"migrate.sh": "echo migrating >>log; exec sleep 1000"})
	box := lab.Serve(t, lab.Spec{Dir: dir, Env: argv("INITBOX_HOOKS=migrate.sh")})
	box.Do("start 1 initbox entrypoint true")
	box.Until("the migration runs", func() bool { return lab.Host(t, "cat", dir+"/log").Stdout != "" })
	box.Run(argv("initbox entrypoint cat log")...).Exits(0).Prints("migrating\n")
}

func TestSetUpOfAnotherContainerOrOfAnEndedWorkloadDoesNotCount(t *testing.T) {
	t.Parallel()
	dir, box, enter := runningImage(t, true, "")
	enter(argv("unshare --mount initbox entrypoint true")...).Exits(0).Quietly()
	lab.Host(t, "cat", dir+"/log").Prints("hook\nmigrated\nhook\nmigrated\n")
	box.CloseInput()

	jobs := lab.Serve(t, lab.Spec{})
	for range 2 {
		jobs.Run(argv("initbox entrypoint --run", "echo again", "true")...).Exits(0).Says("again")
	}
}

// Jobs that run side by side differ only in a variable.
func TestSameFlagWithOtherValuesIsAnotherSetUp(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Dir: lab.Dir(t, nil)})
	box.Do("start 1 env JOB=1 initbox entrypoint --dir job-${JOB} sleep 1000")
	box.Until("the first job runs", func() bool { return box.Run("ls").Stdout != "" })
	box.Run(argv("env JOB=2 initbox entrypoint --dir job-${JOB} ls")...).Exits(0).Quietly().Prints("job-1\njob-2\n")
}
