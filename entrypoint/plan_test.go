package entrypoint

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"initbox/internal/exit"
	"initbox/reaper"
)

// inImage moves to a directory that has the programs app and tool, a template, a hook and an env file.
func inImage(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{"app": "#!/bin/sh\n", "tool": "#!/bin/sh\n", "hook": "#!/bin/sh\n", "in": "${A}", "env": "A=1"} {
		if err := os.WriteFile(name, []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
	}
}

func TestPlan(t *testing.T) {
	inImage(t)
	everything := Options{
		EnvFiles: []string{"env", "-/absent"}, Program: "app serve", ProgramArgs: "-v", Umask: "27", Waits: []string{"file:///ready", "${DB:-}"}, Removals: []string{"*.pid"},
		Hooks: []string{"hook"}, Dirs: []string{"-/proc/data:700"}, Templates: []string{"-/absent:out"}, TemplatesIfMissing: []string{"in:out"}, Commands: []string{"tool x"}, Expand: true,
	}
	const environment = "load env|skip /absent, which is optional and missing|"
	const setUp = environment + "set the umask to 27|wait for file:///ready|skip the wait for ${DB:-}, which is empty|remove *.pid|run ./hook|" +
		"create /proc/data with mode 700, if possible|write out from /absent, if that exists|write out, if it is missing, from in|run tool x|"
	for _, c := range []struct {
		options    Options
		args, want string
	}{
		{Options{}, "tool -x", "exec tool -x"},
		{Options{Stay: true}, "tool", "stay as the init, and start tool"},
		{Options{Stay: true, Exec: true}, "tool", "exec tool"},
		{Options{ProgramArgs: "-v"}, "tool -x", "exec tool -v -x"},
		{Options{EnvFiles: []string{"env"}, ProgramArgs: "${A}", Expand: true}, "tool 1", "load env|exec tool 1"},
		{Options{EnvFiles: []string{"env", "./env"}}, "app", "load env|skip DIR/env, which INITBOX_DONE lists as done|exec app"},
		{everything, "", setUp + "exec app -v serve"},
		{everything, "-x", setUp + "exec app -v serve -x"},
		{everything, "./app -x", setUp + "exec ./app -v -x"},
		{everything, "app -v -x", setUp + "exec app -v -x"},
		{everything, "tool ${1}", environment + "skip the waits, removals, hooks, directories, templates and commands, since tool is not the main program|set the umask to 27|exec tool ${1}"},
	} {
		var got, want strings.Builder
		dir, _ := os.Getwd()
		for i, line := range strings.Split(strings.ReplaceAll(c.want, "DIR/", dir+"/"), "|") {
			fmt.Fprintf(&want, "%d. %s\n", i+1, line)
		}
		if err := DryRun(&got, reaper.Command{Args: strings.Fields(c.args), Env: []string{"PATH=."}}, c.options); err != nil || got.String() != want.String() {
			t.Errorf("%q: %v; the plan is\n%swant\n%s", c.args, err, &got, &want)
		}
	}
}

func TestPlanPassesOnOnlyWhatMayBeObeyedTwice(t *testing.T) {
	inImage(t)
	kept := strings.Fields("INITBOX_ENV_FILE INITBOX_SECRET INITBOX_PROGRAM INITBOX_UMASK INITBOX_HOOKS INITBOX_USER")
	once := strings.Fields("INITBOX_PROGRAM_ARGS INITBOX_WAIT_FOR INITBOX_REMOVE INITBOX_DIR INITBOX_TEMPLATE INITBOX_TEMPLATE_IF_MISSING INITBOX_RUN INITBOX_EXPAND")
	for program, want := range map[string][]string{"app": kept, "tool": slices.Concat(kept, once)} {
		workload := reaper.Command{Args: []string{program}, Env: []string{"PATH=."}}
		options := Options{Program: "app", Variables: slices.Concat(kept, once)}
		for _, name := range options.Variables {
			workload.Env = append(workload.Env, name+"=x")
		}
		s := newStartup(workload, options)
		_, err := s.plan()
		if got := slices.DeleteFunc(options.Variables, func(name string) bool { return s.env.Get(name) == "" }); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gets %v, %v; want %v", program, got, err, want)
		}
	}
}

func TestProblemNamesItsSetting(t *testing.T) {
	failure := exit.With(exit.Timeout, errors.New("it failed at --dir"))
	options := Options{Variables: []string{"INITBOX_WAIT_FOR"}}
	for _, c := range []struct {
		flag, value string
		cause       error
		want        string
	}{
		{"dir", "/a", failure, "it failed at --dir (--dir)"},
		{"wait-for", "db:1", failure, "it failed at --dir (INITBOX_WAIT_FOR)"},
		{"hooks", DefaultHooks, failure, "it failed at --dir"},
		{"", "", failure, "it failed at --dir"},
		{"dir", "/a", options.blame("user", "app", failure), "it failed at --dir (--user)"},
		{"wait-for", "u:hunter2@db", asBadValue(errors.New("why")), `bad value "...@db" for INITBOX_WAIT_FOR: why`},
		{"ulimit", "core=x", asBadValue(errors.New("why")), `bad value "core=x" for --ulimit: why`},
	} {
		if got := options.blame(c.flag, c.value, c.cause); got.Error() != c.want || !errors.Is(got, c.cause) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
