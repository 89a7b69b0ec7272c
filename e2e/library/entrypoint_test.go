package library

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
)

// calling returns a container whose PID 1 is entrypoint's importer. options is an entrypoint.Options in JSON.
func calling(t *testing.T, call, options string, workload ...string) lab.Spec {
	t.Helper()
	return lab.Spec{Args: append([]string{entrypointImporter.path(t), call, options}, workload...)}
}

func TestSourcedHookRunsNoneOfTheImporterAgain(t *testing.T) {
	initOrExec(t, func(t *testing.T, nested bool) {
		spec := calling(t, "run", `{"Hooks": ["a.envsh"]}`, "sh", "-c", `echo "$NEW ${OLD-unset}"; env | grep INTERNAL; true`)
		spec.Dir = lab.Dir(t, map[string]string{"a.envsh": "export NEW=exported; unset OLD"})
		spec.Env = []string{"OLD=set", "BANNER=on"}
		spec.Nested = nested
		result := lab.Run(t, spec).Exits(0).Prints("banner\nexported unset\n")
		if result.Stderr != "banner\n" {
			t.Errorf("stderr is %q, want one banner", result.Stderr)
		}
	})
}

func TestZeroValues(t *testing.T) {
	const emptyEntries = `{"EnvFiles": [""], "Secrets": [""], "Ulimits": [""], "Waits": [""], "Removals": [""], "Hooks": [""],
		"Dirs": [""], "Templates": [""], "TemplatesIfMissing": [""], "Commands": [""]}`
	type zeroCase struct {
		call, options, workload string
		status                  int
		shows                   string
	}
	cases(t, map[string]zeroCase{
		"options":                  {"run", `{}`, "echo ran", 0, "ran\n"},
		"options, dry":             {"dry-run", `{}`, "echo ran", 0, "1. stay as the init, and start echo ran\n"},
		"options, validated":       {"validate", `{}`, "", 0, ""},
		"command":                  {"run-zero-command", `{}`, "", 125, "no program to run"},
		"command, dry":             {"dry-run-zero-command", `{}`, "", 1, "no program to run"},
		"command with set-up":      {"run-zero-command", `{"ProgramArgs": "-v", "Commands": ["true"]}`, "", 125, "no program to run"},
		"command with a program":   {"run-zero-command", `{"Program": "echo ran"}`, "", 0, "ran\n"},
		"command, blank program":   {"run-zero-command", `{"Program": " "}`, "", 125, "it names no program"},
		"env":                      {"run-without-env", `{"Commands": ["true"]}`, "echo ran", 0, "ran\n"},
		"writer":                   {"dry-run-nil-writer", `{}`, "echo ran", 0, ""},
		"writer, with a problem":   {"dry-run-nil-writer", `{}`, "absent", 1, "cannot run absent"},
		"empty entries":            {"run", emptyEntries, "echo ran", 0, "ran\n"},
		"empty entries, dry":       {"dry-run", emptyEntries, "echo ran", 0, "1. stay as the init, and start echo ran\n"},
		"negative time":            {"run", `{"HookTimeout": -1, "Commands": ["true"]}`, "echo ran", 125, `bad value "-1ns" for --hook-timeout`},
		"negative time, validated": {"validate", `{"HookTimeout": -1}`, "", 1, `bad value "-1ns" for --hook-timeout`},
	}, func(t *testing.T, c zeroCase) {
		lab.Run(t, calling(t, c.call, c.options, strings.Fields(c.workload)...)).Exits(c.status).Shows(c.shows).Quietly()
	})
}

func TestNilEnvIsEmpty(t *testing.T) {
	initOrExec(t, func(t *testing.T, nested bool) {
		spec := calling(t, "run-without-env", `{}`, "env")
		spec.Nested = nested
		lab.Run(t, spec).Exits(0).Prints("")
	})
}

func TestStatusIsThatOfTheCommand(t *testing.T) {
	type statusCase struct {
		options, flags, workload string
		status                   int
	}
	cases(t, map[string]statusCase{
		"failed workload":  {`{}`, "", "./fails", 7},
		"missing program":  {`{}`, "", "absent", 127},
		"not executable":   {`{}`, "", "./plain", 126},
		"bad value":        {`{"Umask": "x"}`, "--umask x", "true", 125},
		"several problems": {`{"Umask": "x"}`, "--umask x", "absent", 125},
		"failed hook":      {`{"Hooks": ["fails"]}`, "--hooks fails", "true", 7},
		"endless wait":     {`{"Waits": ["file:///absent"], "HookTimeout": 1000000}`, "--wait-for file:///absent --hook-timeout 1ms", "true", 124},
	}, func(t *testing.T, c statusCase) {
		for _, nested := range []bool{false, true} {
			spec := calling(t, "run", c.options, c.workload)
			spec.Dir = lab.Dir(t, map[string]string{"fails*": "#!/bin/sh\nexit 7", "plain": ""})
			spec.Nested = nested
			lab.Run(t, spec).Exits(c.status)
			spec.Args = strings.Fields("initbox entrypoint " + c.flags + " -- " + c.workload)
			lab.Run(t, spec).Exits(c.status)
		}
	})
}

func TestStopDuringTheSetUpGivesTheStatusOfItsSignal(t *testing.T) {
	t.Parallel()
	box := lab.Start(t, calling(t, "run", `{"Commands": ["sh -c 'echo ready; exec sleep 1000'"]}`, "echo", "ran")).Await("ready")
	box.Signal(syscall.SIGTERM)
	box.Wait().Exits(143).Shows("the workload was not started").Never("ran\n")
}

// The log is written beside the caller, whose os.Exit would drop what is still in the queue.
func TestWarningsAreWrittenBeforeTheCallReturns(t *testing.T) {
	t.Parallel()
	spec := calling(t, "run-with-slow-log", `{"Program": "sleep", "Commands": ["false"], "Umask": "x"}`, "true")
	lab.Run(t, spec).Shows("for --umask").Says("skipping the set-up")
}

func TestErrorHasOneLineForEachProblem(t *testing.T) {
	const badUmask = `error: bad value "x" for --umask: use an octal mask such as 027, or what to allow, such as u=rwx,g=rx,o=` + "\n"
	const badDir = `bad value "/" for --dir: it is the root of the file system; name the directory that the workload writes to` + "\n"
	cases(t, map[string]string{"run": "run", "dry run": "dry-run-nil-writer", "validate": "validate"}, func(t *testing.T, call string) {
		lab.Run(t, calling(t, call, `{"Umask": "x"}`, "true")).Prints(badUmask)
		lab.Run(t, calling(t, call, `{"Umask": "x", "Dirs": ["/"]}`, "true")).Prints(badUmask + badDir)
	})
}

func TestDryRunReportsAPlanThatWasLost(t *testing.T) {
	t.Parallel()
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	lab.Must(t, err)
	defer full.Close()
	spec := calling(t, "dry-run", `{}`, "true")
	spec.Stdout = full
	lab.Run(t, spec).Exits(1)
}

// When initbox starts its own binary, that is the entrypoint again. An importer's binary is any program.
func TestImporterMayBeItsOwnWorkload(t *testing.T) {
	t.Parallel()
	lab.Run(t, calling(t, "run", `{"ProgramArgs": "serve {} -v"}`, entrypointImporter.path(t), "-x")).Exits(0).Prints("serving with [-v -x]\n")
	// It is not the main program here, so the command that would fail is skipped.
	lab.Run(t, calling(t, "run", `{"Program": "sleep", "Commands": ["false"]}`, entrypointImporter.path(t), "serve", "{}")).Exits(0).Prints("serving with []\n")
}

func TestWhatTheImporterWithholdsCannotBeRead(t *testing.T) {
	cases(t, map[string]string{"left out of Env": "run-without-env", "unset": "run-without-password"}, func(t *testing.T, call string) {
		spec := calling(t, call, `{}`, "cat", "/proc/1/environ", "/proc/1/maps")
		spec.Env = []string{"PASSWORD=hunter2"}
		spec.DropCapabilities = []int{unix.CAP_SYS_PTRACE, unix.CAP_SYS_ADMIN, unix.CAP_PERFMON} // No runtime grants these by default.
		lab.Run(t, spec).Exits(1).Prints("").Says("environ: Permission denied")
	})
}

func TestStepsReachTheWorkload(t *testing.T) {
	initOrExec(t, func(t *testing.T, nested bool) {
		lab.NeedRoot(t)
		const options = `{"Secrets": ["TOKEN"], "Umask": "027", "Ulimits": ["nofile=99"], "Dirs": ["data"], "Templates": ["in:data/out"], "User": "1234"}`
		spec := calling(t, "run", options, "sh", "-c", "id -u; umask; ulimit -n; stat -c %u data; cat data/out /proc/$PPID/comm")
		spec.Dir = lab.Dir(t, map[string]string{"token": "sesame", "in": "${TOKEN}\n"})
		spec.Env = []string{"TOKEN_FILE=token"}
		spec.Nested = nested
		parent := "importer"
		if nested {
			parent = "actor"
		}
		lab.Run(t, spec).Exits(0).Prints("1234\n0027\n99\n1234\nsesame\n" + parent + "\n").Quietly()
	})
}
