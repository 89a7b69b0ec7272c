package exec_test

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"initbox/e2e/internal/lab"
	. "initbox/e2e/internal/shorthand"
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
	box = lab.Start(t, lab.Spec{Dir: dir, Env: env, Nested: nested, Args: Shell("initbox entrypoint "+flags, "echo $$ >data/app.pid; echo edited >data/conf; echo ready; read _")})
	box.Await("ready")
	return dir, box, func(args ...string) lab.Result {
		t.Helper()
		runtime := Argv("nsenter --pid --mount --target "+strconv.Itoa(box.PID())+" setpriv --bounding-set -sys_ptrace,-perfmon env -i -C "+dir, "PATH="+lab.Bin+":/usr/bin:/bin")
		return lab.Host(t, slices.Concat(runtime, env, args)...)
	}
}

func isUntouched(t *testing.T, dir string) {
	t.Helper()
	lab.Host(t, "env", "-C", dir, "sh", "-c", "cat log data/conf termination; ls data").Prints("hook\nmigrated\nedited\napp.pid\nconf\n")
}

const showWorkloadsState = `echo $(id -u) $(umask) $(ulimit -n) $B $PPID`

func TestExecHasTheWorkloadsStateAndNoSetUp(t *testing.T) {
	BothRoles(t, func(t *testing.T, nested bool) {
		dir, _, enter := runningImage(t, nested, "")
		enter(Shell("initbox exec --", showWorkloadsState)...).Exits(0).Quietly().Prints("1234 0027 999 as 0\n")
		enter(Argv("INITBOX_PROGRAM=echo INITBOX_PROGRAM_ARGS=conf INITBOX_OK_EXIT=1 initbox exec --expand echo ${S}")...).Exits(0).Quietly().Prints("s\n")
		enter(Argv("INITBOX_PROGRAM=echo initbox exec no-such-program")...).Exits(127)
		isUntouched(t, dir)
	})
}

func TestExecNeverStaysAndNeverTakesTheSetUp(t *testing.T) {
	t.Parallel()
	spec := ScratchImage(t, map[string]string{"etc/initbox/pre-start.d/1.env": "HOOK=ran"})
	spec.Args = Argv("initbox exec --set A=1 actor env")
	lab.Run(t, spec).Exits(0).Quietly().Shows("A=1").Never("HOOK")
	Run(t, Shell("initbox exec", "echo $$"), "INITBOX_WATCH=1s", "INITBOX_RUN=false").Exits(0).Quietly().Prints("1\n")
	Run(t, Argv("initbox exec --run true true")).Exits(125).Says("not defined: -run")
}

// A nested entrypoint stands for one in a shared PID namespace, where the workload takes its place.
func TestEntrypointBesideItsWorkloadActsAsExec(t *testing.T) {
	type container struct {
		nested bool
		flags  string
	}
	Cases(t, map[string]container{
		"PID 1":                    {},
		"PID 1, with --exec":       {flags: "--exec"},
		"a shared PID namespace":   {nested: true},
		"named twice":              {nested: true, flags: "-- initbox entrypoint --grace 1 --"},
		"with a flag of its own":   {flags: "--wait-for file:///proc"},
		"after a value is dropped": {flags: "--set PATH=/usr/bin"},
	}, func(t *testing.T, c container) {
		dir, _, enter := runningImage(t, c.nested, c.flags)
		enter(Shell("INITBOX_OK_EXIT=3 initbox entrypoint --", showWorkloadsState+"; exit 3")...).Exits(3).Prints("1234 0027 999 as 0\n").Says("initbox exec")
		enter(Argv("initbox entrypoint --program none -- true")...).Exits(0)
		enter(Argv("INITBOX_REMOVE=data/*.pid,other initbox entrypoint true")...).Exits(0)
		enter(Argv("initbox entrypoint --program echo --program-args conf -- -x")...).Exits(0).Prints("conf -x\n")
		enter(Argv("initbox entrypoint no-such-program")...).Exits(127)
		isUntouched(t, dir)

		// A step that the workload has not had is taken.
		enter(Argv("initbox entrypoint --run", "echo new", "true")...).Exits(0).Says("new\n")
		isUntouched(t, dir)
	})
}

func TestSetUpIsNotRepeatedWhileItIsUnderWay(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"migrate.sh": "echo migrating >>log; exec sleep 1000"})
	box := lab.Serve(t, lab.Spec{Dir: dir, Env: Argv("INITBOX_HOOKS=migrate.sh")})
	box.Do("start 1 initbox entrypoint true")
	box.Until("the migration runs", func() bool { return lab.Host(t, "cat", dir+"/log").Stdout != "" })
	box.Run(Argv("initbox entrypoint cat log")...).Exits(0).Prints("migrating\n")
}

func TestSetUpOfAnotherContainerOrOfAnEndedWorkloadDoesNotCount(t *testing.T) {
	t.Parallel()
	dir, box, enter := runningImage(t, true, "")
	enter(Argv("unshare --mount initbox entrypoint true")...).Exits(0).Quietly()
	lab.Host(t, "cat", dir+"/log").Prints("hook\nmigrated\nhook\nmigrated\n")
	box.CloseInput()

	jobs := lab.Serve(t, lab.Spec{})
	for range 2 {
		jobs.Run(Argv("initbox entrypoint --run", "echo again", "sh", "-c", "sleep 1000 >&- 2>&- &")...).Exits(0).Says("again")
	}
}

func TestTwoJobsWithOneFlag(t *testing.T) {
	type jobs struct {
		first, second string
		repeats       bool
	}
	Cases(t, map[string]jobs{
		"the same":             {"initbox entrypoint --run true", "initbox entrypoint --run true", false},
		"another directory":    {"initbox entrypoint --run true", "env -C / initbox entrypoint --run true", false},
		"first as a variable":  {"env INITBOX_RUN=true initbox entrypoint", "initbox entrypoint --run true", false},
		"another variable":     {"env N=1 initbox entrypoint --dir ${N}", "env N=2 initbox entrypoint --dir ${N}", true},
		"another --set":        {"initbox entrypoint --set DB=1 --run true", "initbox entrypoint --set DB=2 --run true", true},
		"another env file":     {"initbox entrypoint --env-file 1.env --run true", "initbox entrypoint --env-file 2.env --run true", true},
		"one more --set":       {"initbox entrypoint --run true", "initbox entrypoint --set A=1 --run true", false},
		"an absolute variable": {"env D=/proc initbox entrypoint --remove ${D}/x", "env -C sub D=/proc initbox entrypoint --remove ${D}/x", false},
		"a relative program":   {"initbox entrypoint --run ./migrate", "env -C sub initbox entrypoint --run ./migrate", true},
		"a relative path":      {"initbox entrypoint --dir data", "env -C sub initbox entrypoint --dir data", true},
	}, func(t *testing.T, c jobs) {
		box := lab.Serve(t, lab.Spec{Dir: lab.Dir(t, map[string]string{"1.env": "", "2.env": "", "migrate*": Script, "sub/migrate*": Script, "job*": Script + ": >started; exec sleep 1000"})})
		box.Do("start 1 " + c.first + " ./job")
		box.Until("the first job runs", func() bool { return box.Run("ls", "started").Status == 0 })
		// The second job keeps its own init either way.
		said := box.Run(Argv(c.second + " --ok-exit 1 false")...).Exits(0).Stderr
		if strings.Contains(said, "not repeating") == c.repeats {
			t.Errorf("the second job says %q", said)
		}
	})
}

func TestExecDoesNotStayRootWhenAHookHasNamedTheUser(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	box := lab.Serve(t, lab.Spec{Dir: lab.Dir(t, map[string]string{"user.env": "INITBOX_USER=1234"}), Env: Argv("INITBOX_HOOKS=user.env")})
	box.Do("start 1 initbox entrypoint sleep 1000")
	box.Until("the workload runs", func() bool { return box.Run("pgrep", "-x", "sleep").Status == 0 })
	for _, command := range Argv("exec entrypoint") {
		box.Run("initbox", command, "id").Exits(125).Says("give --user")
		box.Run("initbox", command, "--user", "1234", "id", "-u").Exits(0).Prints("1234\n")
	}
}

func TestInnerEntrypointTellsARepeatedFlagFromAnotherValue(t *testing.T) {
	t.Parallel()
	spec := lab.Spec{Dir: lab.Dir(t, map[string]string{"late.env": "N=1"})}
	entrypoint := []string{"initbox", "entrypoint", "--hooks", "late.env", "--run", "mkdir job-${N}", "--"}
	spec.Args = slices.Concat(entrypoint, entrypoint, Argv("env N=2"), entrypoint, Argv("ls"))
	lab.Run(t, spec).Exits(0).Prints("job-1\njob-2\nlate.env\n")
}

func TestJobsThatStartTogetherBothWait(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, nil)
	job := "initbox entrypoint --verbose --wait-for file://" + dir + "/ready cat " + dir + "/ready"
	box := lab.Start(t, lab.Spec{Args: Shell("", job+" & read _; "+job+"; wait")}).Await("wait for file")
	box.Type("\n")
	box.Until("both wait", func() bool { return strings.Count(box.Stderr(), "wait for file") == 2 })
	lab.Must(t, os.Symlink("/proc/sys/kernel/ostype", dir+"/ready"))
	box.Wait().Exits(0).Prints("Linux\nLinux\n")
}
