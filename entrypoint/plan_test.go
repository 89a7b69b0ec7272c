package entrypoint

import (
	"errors"
	"fmt"
	"os"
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
		EnvFiles: []string{"env", "-/absent"}, Sets: []string{"B=${A}"}, Program: "app serve", ProgramArgs: "-v", Umask: "27", Waits: []string{"${DB:-}", "file:///run/ready"}, Removals: []string{"*.pid"},
		Hooks: []string{"hook"}, Dirs: []string{"-/proc/data:700"}, Templates: []string{"-/absent:out"}, TemplatesIfMissing: []string{"in:out"}, Commands: []string{"tool x"}, Expand: true,
	}
	const environment = "load env|skip /absent, which is optional and missing|"
	const setUp = environment + "set B|set the umask to 27|skip the wait for ${DB:-}, which is empty|wait for file:///run/ready|remove *.pid|take the hooks that are then at hook|" +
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
		{Options{Hooks: []string{"hook"}, Commands: []string{"tool a && tool b"}}, "app", "run hook|run tool a|run tool b|exec app"},
		{Options{Hooks: []string{"hook"}, Commands: []string{"tool"}, Umask: "27", NoSetUp: true}, "app", "set the umask to 27|exec app"},
		{everything, "", setUp + "exec app -v serve"},
		{everything, "-x", setUp + "exec app -v serve -x"},
		{everything, "./app -x", setUp + "exec ./app -v -x"},
		{everything, "app -v -x", setUp + "exec app -v -x"},
		{everything, "tool ${1}", environment + "set B|skip the set-up, since tool is not the main program|set the umask to 27|exec tool ${1}"},
	} {
		var got, want strings.Builder
		for i, line := range strings.Split(c.want, "|") {
			fmt.Fprintf(&want, "%d. %s\n", i+1, line)
		}
		if err := DryRun(&got, reaper.Command{Args: strings.Fields(c.args), Env: []string{"PATH=."}}, c.options); err != nil || got.String() != want.String() {
			t.Errorf("%q: %v; the plan is\n%swant\n%s", c.args, err, &got, &want)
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
