package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"initbox/cmd/initbox/internal/values"
	"initbox/entrypoint"
	"initbox/reaper"
)

func runEntrypoint(args []string) (int, error) {
	var settings entrypointSettings
	r, workload, err := settings.syntax().parseWorkload(args)
	if err = settings.withOtherErrors(err); err != nil {
		return 0, err
	}
	return settings.run(r, workload)
}

// runEntrypointScript stands in for an image's entrypoint.sh, whose arguments are all the workload's.
func runEntrypointScript(args []string) (int, error) {
	if len(args) > 0 && args[0] == "--" {
		return runEntrypoint(args)
	}
	return runEntrypoint(append([]string{"--"}, args...))
}

type entrypointSettings struct {
	entrypoint.Options
	init   initSettings
	dryRun bool
	// own, stopping and watching are the options that these were set from.
	own, stopping, watching []*option
}

func (s *entrypointSettings) syntax() syntax {
	program := &option{
		name: "program", placeholder: "'NAME ARG...'", set: into(&s.Program, anyText),
		help: "the main program, put in front of arguments that name none; any other program skips the set-up",
	}
	s.own = slices.Concat(
		under("The workload", program,
			&option{
				name: "program-args", placeholder: "'ARG...'", set: into(&s.ProgramArgs, anyText),
				help: "words that go right after the main program's name, even when the arguments name it",
			},
			&option{name: "expand", help: "expand ${NAME} in the workload's arguments and in the values of the steps", set: into(&s.Expand, values.Bool)},
			&option{name: "exec", help: "let the workload take initbox's place even as PID 1", set: into(&s.Exec, values.Bool)},
			&option{name: "dry-run", help: "print the plan, check all that can be checked, and run nothing", set: into(&s.dryRun, values.Bool)}),
		under("Environment and limits", s.environmentOptions()...),
		under("Set-up, in this order", s.setUpOptions()...))
	s.stopping, s.watching = s.init.ownOptions(), s.init.watchOptions()
	return syntax{
		name:           "entrypoint",
		summary:        "Do what an entrypoint script does: load the environment, set up, change user, and start the workload.",
		example:        "initbox entrypoint --secret DB_PASSWORD --dir /data --user app -- kargo controller",
		operands:       workloadOperands,
		defaultProgram: program,
		options:        slices.Concat(s.own, s.stopping, s.watching),
	}
}

func (s *entrypointSettings) environmentOptions() []*option {
	return []*option{
		{
			name: "env-file", placeholder: "FILE", split: values.Paths, set: onto(&s.EnvFiles, anyText),
			help: "load variables from FILE; -/FILE may be missing",
		},
		{
			name: "secret", placeholder: "NAME", split: values.Terms, set: onto(&s.Secrets, anyText),
			help: "set NAME from the file that NAME_FILE names; 'PREFIX*' is every such name, and 'PREFIX*__FILE' those with that ending",
		},
		{name: "umask", placeholder: "MODE", set: into(&s.Umask, anyText), help: "set the umask, such as 027"},
		{
			name: "ulimit", placeholder: "NAME=SOFT[:HARD]", split: values.Terms, set: onto(&s.Ulimits, anyText),
			help: "set a limit, such as nofile=65535",
		},
	}
}

func (s *entrypointSettings) setUpOptions() []*option {
	return []*option{
		{
			name: "wait-for", placeholder: "TARGET", split: values.Targets, set: onto(&s.Waits, anyText),
			help: "wait until an http:// URL, HOST:PORT or a socket's path answers, or a file:///PATH exists",
		},
		{
			name: "remove", placeholder: "PATTERN", split: values.PathTerms, set: onto(&s.Removals, anyText),
			help: "delete stale PID files, locks and sockets; * and ? work in the last part of the path",
		},
		{
			name: "hooks", placeholder: "PATH", split: values.Paths, set: onto(&s.Hooks, anyText),
			help: "a directory of hooks, or one, in place of " + entrypoint.DefaultHooks + "; -/PATH may be missing",
		},
		{
			name: "dir", placeholder: "PATH[:MODE]", split: values.PathTerms, set: onto(&s.Dirs, anyText),
			help: "create a directory, and give it and its contents to the user; -/PATH may be unusable",
		},
		{
			name: "template", placeholder: "SRC:DST", split: values.PathTerms, set: onto(&s.Templates, anyText),
			help: "copy a file, or a directory's files, with ${NAME} expanded; -/SRC may be missing",
		},
		{
			name: "template-if-missing", placeholder: "SRC:DST", split: values.PathTerms, set: onto(&s.TemplatesIfMissing, anyText),
			help: "the same, but leave a file that exists as it is",
		},
		{
			name: "passwd-entry", placeholder: "NAME", set: into(&s.PasswdEntry, anyText),
			help: "give a uid without a passwd entry one of this name, as ssh demands",
		},
		{name: "user", placeholder: "USER[:GROUP]", set: into(&s.User, anyText), help: "become this user"},
		{
			name: "user-if-root", placeholder: "USER[:GROUP]", set: into(&s.UserIfRoot, anyText),
			help: "the same when started as root, and nothing otherwise",
		},
		{
			name: "run", placeholder: "'PROGRAM ARG...'", split: values.Commands, set: onto(&s.Commands, anyText),
			help: "run a command as that user, without a shell",
		},
		{
			name: "hook-timeout", placeholder: "D", byDefault: "5m", set: into(&s.HookTimeout, values.Duration),
			help: "time limit for each wait, hook and command; 0 is none",
		},
	}
}

// withOtherErrors completes the errors of parsing, so that all are reported together. When there are
// none, the steps report theirs.
func (s *entrypointSettings) withOtherErrors(err error) error {
	if errors.Is(err, errAnswered) {
		return err
	}
	for _, o := range s.own {
		if given, source := o.given(); len(given) > 0 && source == o.variable {
			s.Variables = append(s.Variables, o.variable)
		}
	}
	if conflict := s.checkExec(); err != nil || conflict != nil {
		return multierror.Append(err, conflict, s.Validate())
	}
	return nil
}

// checkExec tries each option by itself, to name those that --exec would make void.
func (s *entrypointSettings) checkExec() error {
	if !s.Exec {
		return nil
	}
	var needy []string
	for i, o := range slices.Concat(s.stopping, s.watching) {
		given, source := o.given()
		var alone initSettings
		same := slices.Concat(alone.ownOptions(), alone.watchOptions())[i]
		same.typed = given
		if len(given) > 0 && same.resolve() == nil && (alone.needsInit() || o.name == "listen") {
			needy = append(needy, source)
		}
	}
	if needy == nil {
		return nil
	}
	return s.cannotExec(strings.Join(needy, ", "))
}

func (s *entrypointSettings) cannotExec(needy string) error {
	exec := "--exec"
	if slices.Contains(s.Variables, "INITBOX_EXEC") {
		exec = "INITBOX_EXEC"
	}
	return fmt.Errorf("%s leaves no init for %s; drop one or the other", exec, needy)
}

// needsInit counts --grace only if the user gave it, since it has a default.
func (s *initSettings) needsInit() bool { return s.NeedsInit() || s.grace.IsSet() }

func (s *entrypointSettings) run(r *reaper.Reaper, workload reaper.Command) (int, error) {
	if err := s.init.armWatchdog(r, &workload); err != nil {
		return 0, err
	}
	s.Init, s.Stay = s.init.Options, s.Stay || s.init.needsInit()
	if !s.dryRun {
		return entrypoint.Run(r, workload, s.Options)
	}
	return 0, r.Await(func() error { // The plan reads files, which may be on a hung mount.
		out := standardOutput()
		problems := entrypoint.DryRun(out, workload, s.Options)
		lost := out.print(inEffect("stop", s.stopping) + inEffect("watch", s.watching))
		return cmp.Or(problems, lost)
	})
}
