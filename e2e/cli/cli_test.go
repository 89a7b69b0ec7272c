package cli_test

import (
	"encoding/json"
	"io"
	"os"
	"path"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	. "initbox/e2e/internal/shorthand"
)

func TestHelpHasAnExampleOfEachCommand(t *testing.T) {
	t.Parallel()
	for _, command := range Argv("init entrypoint exec health inspect wrap install") {
		Run(t, Argv("initbox --help")).Exits(0).Quietly().Shows("  initbox " + command + " -")
		for _, asked := range []string{command + " --help", command + " -h operand", command + " -h wrap", "help " + command, "--help " + command + " --verbose"} {
			Run(t, Argv("initbox "+asked)).Exits(0).Quietly().Shows("Example:\n     initbox "+command, "--log-format")
		}
	}
	for _, asked := range []string{"--version", "version", "wrap --version"} {
		Run(t, Argv("initbox "+asked)).Exits(0).Shows("initbox ", "linux/")
	}
}

func TestCommandComesFromTheName(t *testing.T) {
	Cases(t, map[string]string{
		"init": "--ok-exit 3", "initbox-init": "--ok-exit 3", "entrypoint": "--hook-timeout 1", "initbox-entrypoint": "--hook-timeout 1",
		"wrap": "--linger 1", "initbox-wrap": "--linger 1", "any-other-name": "init", "entrypoint.sh": "", "uid_entrypoint.sh": "--",
	}, func(t *testing.T, args string) {
		link := lab.Link(t, t.Name()[strings.LastIndex(t.Name(), "/")+1:])
		Run(t, Argv(link+" "+args+" echo --help")).Exits(0).Quietly().Shows("Usage: echo")
	})
	Run(t, Argv(lab.Link(t, "health"))).Exits(0).Shows("healthy: ")
	Run(t, Argv(lab.Link(t, "initbox-health"))).Exits(0).Shows("healthy: ")
}

func TestBadUsage(t *testing.T) {
	type usage struct {
		args, env string
		says      []string
	}
	Cases(t, map[string]usage{
		"no command":          {"", "", Argv("", "no command given", "--help")},
		"mistyped command":    {"inti -- echo ran", "", Argv("", `did you mean "init"?`)},
		"program first":       {"nginx", "", Argv("", "initbox init -- PROGRAM")},
		"mistyped flag":       {"init --stop-timout 1 -- echo ran", "", Argv("", "did you mean --stop-timeout?")},
		"half a flag":         {"init --timeout 1 -- echo ran", "", Argv("", "did you mean --stop-timeout?")},
		"no program":          {"init --group", "", Argv("", "no program to run")},
		"no value":            {"wrap --grace", "", Argv("", "needs an argument: -grace")},
		"value left out":      {"entrypoint --user -- echo ran", "", Argv("", "--user", "missing")},
		"bad variable":        {"init echo ran", "INITBOX_GRACE=soon", Argv("", `"soon" for INITBOX_GRACE`, "30s")},
		"wrap's variable":     {"wrap echo ran", "INITBOX_WRAP_LINGER=-1", Argv("INITBOX_WRAP_LINGER")},
		"uncatchable":         {"init --rewrite KILL:TERM echo ran", "", Argv("", "SIGKILL cannot be forwarded")},
		"the runtime's":       {"init --rewrite 32:1 --stop-signal 33 echo ran", "", Argv("", "signal 32 cannot", "signal 33 cannot")},
		"a flag before it":    {"--verbose init echo ran", "", Argv("", "the command comes first")},
		"tini's -v before it": {"-v init echo ran", "", Argv("", `unknown command "-v"`)},
		"h before it":         {"h init echo ran", "", Argv("", `unknown command "h"`)},
		"the workload's flag": {"init --nope java -verbos", "", Argv("", `-nope; see "initbox init --help"`)},
		"-- before it":        {"-- init echo ran", "", Argv("", "the command comes first")},
		"all at once": {
			"init --ok-exit 256 --rewrite TERM --log-format xml --watch-failures 0 --nope echo ran", "INITBOX_GROUP=maybe",
			Argv("--ok-exit --rewrite --log-format --watch-failures INITBOX_GROUP -nope"),
		},
	}, func(t *testing.T, c usage) {
		result := Run(t, Argv("initbox "+c.args), Argv(c.env)...).Exits(125).Prints("").Says(c.says...)
		for line := range strings.Lines(result.Stderr) {
			if !strings.HasPrefix(line, "initbox: ") {
				t.Errorf("a line without our prefix: %q", line)
			}
		}
	})
}

func TestFlagAndValueInOneArgument(t *testing.T) {
	t.Parallel()
	Run(t, Argv("initbox entrypoint", "--wait-for http://app:s3cret@db/", "--", "echo", "ran")).Exits(125).Prints("").
		Says("--wait-for and its value", "two arguments").Never("s3cret")
}

func TestFlagsAndVariables(t *testing.T) {
	type setting struct {
		flags, variable string
		status          int
	}
	Cases(t, map[string]setting{
		"variable":            {"", "INITBOX_OK_EXIT=3", 0},
		"list in a variable":  {"", "INITBOX_OK_EXIT=1, 2 3", 0},
		"a flag wins":         {"--ok-exit 4", "INITBOX_OK_EXIT=3", 3},
		"over a bad variable": {"--ok-exit=3", "INITBOX_OK_EXIT=three", 0},
		"empty variable":      {"", "INITBOX_GRACE=", 3},
		"as people type":      {"--group=YES --grace 1m30s --stop-timeout 30 --rewrite sigterm:15 --watch 1h --max-pid-percent 80%", "INITBOX_VERBOSE=no", 3},
	}, func(t *testing.T, c setting) {
		Run(t, Shell("initbox init "+c.flags+" --", "exit 3"), c.variable).Exits(c.status).Quietly()
	})
}

func TestWorkloadsArgumentsPassUnchanged(t *testing.T) {
	Cases(t, map[string]string{"init": "init", "entrypoint": "entrypoint --", "wrap": "wrap --grace 1"}, func(t *testing.T, command string) {
		dir := lab.Dir(t, map[string]string{"help": "-> /bin/sh"})
		args := Argv("initbox "+command, "help", "-c", `cat /proc/$$/cmdline; :`, "--", "--group", "", "a b,c", "\xff")
		Run(t, args, "PATH="+dir+":"+lab.Bin+":/bin:/usr/bin").Exits(0).Prints("help\x00-c\x00cat /proc/$$/cmdline; :\x00--\x00--group\x00\x00a b,c\x00\xff\x00")
	})
}

// urfave/cli gives these words a meaning unless it is told not to, and a workload may use it too.
func TestWordsOfTheCLILibraryAreTheWorkloads(t *testing.T) {
	Cases(t, map[string]string{"init": "init", "entrypoint": "entrypoint", "wrap": "wrap"}, func(t *testing.T, command string) {
		dir := lab.Dir(t, map[string]string{"h": "-> /bin/echo"})
		Run(t, Argv("initbox "+command+" h -v --generate-bash-completion"), "PATH="+dir+":"+lab.Bin).Exits(0).Prints("-v --generate-bash-completion\n")
	})
}

func TestStrayInternalVariableChangesNothing(t *testing.T) {
	Cases(t, map[string]string{"dump": "INITBOX_INTERNAL_DUMP=", "takeover": "INITBOX_INTERNAL_TAKEOVER=x"}, func(t *testing.T, variable string) {
		Run(t, Argv("initbox init echo ran"), variable).Exits(0).Prints("ran\n")
	})
}

func TestLogs(t *testing.T) {
	t.Parallel()
	Run(t, Argv("initbox init --verbose true")).Exits(0).Prints("").Says("initbox: started true as PID", "ended with status 0")

	const hostile = "no\nsuch\x1b[2J\"\xff"
	result := Run(t, Argv("initbox init", hostile)).Exits(127).Says(`no\nsuch\x1b[2J"\xff`)
	if strings.Count(result.Stderr, "\n") != 1 {
		t.Errorf("not one line: %q", result.Stderr)
	}
	var entry struct{ Time, Level, Msg string }
	lab.Must(t, json.Unmarshal([]byte(Run(t, Argv("initbox init --log-format json", hostile)).Stderr), &entry))
	if entry.Time == "" || entry.Level != "error" || !strings.Contains(entry.Msg, `no\nsuch`) {
		t.Errorf("entry: %+v", entry)
	}
}

func TestLostOutputIsNoSuccess(t *testing.T) {
	Cases(t, map[string]int{
		"initbox --help": 125, "initbox --version": 125, "initbox help wrap": 125, "initbox init --version": 125,
		"initbox entrypoint --help": 125, "initbox install --help": 125, "initbox entrypoint --dry-run true": 125,
		"initbox completion bash": 125, "initbox completion fish": 125, "initbox inspect": 125, "initbox inspect --json": 125, "initbox health --json": 1, "initbox health --help": 1,
		"tini --version": 1, "tini -h": 1, "tini -l": 1,
	}, func(t *testing.T, status int) {
		args := Argv(strings.ReplaceAll(path.Base(t.Name()), "_", " "))
		args[0] = lab.Link(t, args[0])
		// A drop-in name must not take the failure for a sign that the option is this program's.
		env := Argv("INITBOX_PROGRAM=true")
		result := lab.Run(t, lab.Spec{Args: args, Env: env, Stdout: FullDevice(t)}).Exits(status)
		if want := "initbox: cannot write to standard output: no space left on device\n"; result.Stderr != want {
			t.Errorf("stderr is %q, want %q", result.Stderr, want)
		}
		result = lab.Run(t, lab.Spec{Args: args, Env: env, Stdout: PipeWithoutReader(t), Nested: true})
		if args[1] == "health" {
			result.Exits(status).Says("broken pipe")
		} else {
			result.Exits(128 + int(unix.SIGPIPE)).Quietly() // As any other program in a pipeline does.
		}
	})
}

func TestOutputWaitsForASlowReaderOfANonBlockingPipe(t *testing.T) {
	t.Parallel()
	args := Argv(lab.Link(t, "tini") + " -l")
	want := Run(t, args).Exits(0).Stdout
	var ends [2]int
	lab.Must(t, unix.Pipe2(ends[:], unix.O_NONBLOCK|unix.O_CLOEXEC))
	read, write := os.NewFile(uintptr(ends[0]), "read"), os.NewFile(uintptr(ends[1]), "write")
	defer read.Close()
	_, err := unix.FcntlInt(uintptr(ends[1]), unix.F_SETPIPE_SZ, 4096)
	lab.Must(t, err)
	box := lab.Start(t, lab.Spec{Args: args, Stdout: write})
	lab.Must(t, write.Close())
	got, err := io.ReadAll(read)
	box.Wait().Exits(0)
	if err != nil || string(got) != want {
		t.Errorf("got %d of %d bytes: %v", len(got), len(want), err)
	}
}

func TestLostHelpOfDumbInitIsNoSuccess(t *testing.T) {
	t.Parallel()
	lab.Run(t, lab.Spec{Args: Argv(lab.Link(t, "dumb-init") + " --help"), Stderr: FullDevice(t)}).Exits(1)
}

func TestHelpOfEntrypointListsTheStepsAndLeavesTheRestToInit(t *testing.T) {
	t.Parallel()
	Run(t, Argv("initbox entrypoint --help")).Exits(0).Shows("env files, secrets, variables, limits", `"initbox init --help"`).Never("--grace", "--watch")
}

func TestHelpGroupsTheFlags(t *testing.T) {
	t.Parallel()
	for command, groups := range map[string]map[string]string{
		"entrypoint": {"The workload": "--program", "Set-up": "--dir", "The user": "--user"},
		"exec":       {"Environment and limits": "--secret", "The user": "--user"},
		"init":       {"Signals and stopping": "--grace", "The watchdog": "--watch", "Checks": "--max-pids"},
		"health":     {"Checks": "--max-pids", "Flags": "--json"},
		"inspect":    {"Flags": "--root", "Naming culprits": "--origin"},
		"wrap":       {"Flags": "--grace", "Logging": "--verbose"},
	} {
		help := Run(t, Argv("initbox "+command+" --help")).Exits(0).Stdout
		for heading, flag := range groups {
			if count := strings.Count(help, "\n   "+heading+"\n"); count != 1 {
				t.Errorf("the help of %s has the heading %q %d times", command, heading, count)
			}
			_, group, _ := strings.Cut(help, "\n   "+heading+"\n")
			group, _, _ = strings.Cut(group, "\n\n")
			lab.Contains(t, group, "\n   "+flag+" ")
		}
	}
}
