package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-multierror"

	"initbox/cmd/initbox/internal/values"
	"initbox/entrypoint"
	"initbox/internal/program"
	"initbox/internal/text"
	"initbox/internal/threads"
	"initbox/reaper"
)

type entrypointSettings struct {
	entrypoint.Options
	init   initSettings
	dryRun bool
	// own are the options that the entrypoint does not share with init.
	own []*option
}

const entrypointDescription = `Do what an entrypoint script does. The steps are, in order: env files, secrets, variables, limits,
waits, removals, hooks, directories, templates, passwd entry, user, commands, workload.
The flags of init work here too; see "initbox init --help".`

func (s *entrypointSettings) command() *command {
	return &command{
		name:              "entrypoint",
		usage:             "run pre-start hooks, then the workload",
		description:       entrypointDescription,
		example:           "initbox entrypoint --secret DB_PASSWORD --dir /data --user app -- kargo controller",
		operands:          workloadOperands,
		ownOptions:        s.options,
		supervise:         s.supervise,
		hasDefaultProgram: func() bool { return s.Program != "" },
		check:             s.check,
		isStart:           true,
	}
}

func (s *entrypointSettings) options() []*option {
	s.own = slices.Concat(
		under("The workload", s.workloadOptions()...),
		under("Environment and limits", s.environmentOptions()...),
		under("Set-up", s.setUpOptions()...),
		under("The user", s.userOptions()...),
		under("Commands", s.commandOptions()...),
	)
	s.WaitTimeout = 5 * time.Minute
	ofInit := s.init.options()
	for _, o := range ofInit {
		o.isExplainedElsewhere = true
	}
	return slices.Concat(s.own, ofInit)
}

func (s *entrypointSettings) workloadOptions() []*option {
	return []*option{
		{
			name: "program", set: into(&s.Program, anyText),
			help: "name the main program, as `'NAME ARG...'`",
		},
		{
			name: "program-args", set: into(&s.ProgramArgs, anyText),
			help: "always put `'ARG...'` right after the main program's name",
		},
		s.expandOption(),
		{name: "exec", help: "let the workload take initbox's place even as PID 1", set: into(&s.Exec, values.Bool)},
		s.dryRunOption(),
	}
}

func (s *entrypointSettings) expandOption() *option {
	return &option{name: "expand", help: "expand ${NAME} in the program's arguments", set: into(&s.Expand, values.Bool)}
}

func (s *entrypointSettings) dryRunOption() *option {
	return &option{name: "dry-run", help: "print the steps and their problems, and run nothing", set: into(&s.dryRun, values.Bool)}
}

func (s *entrypointSettings) environmentOptions() []*option {
	return []*option{
		{
			name: "env-file", split: values.Paths, set: onto(&s.EnvFiles, anyText),
			help: "load variables from `FILE`",
		},
		{
			name: "secret", split: values.Words, set: onto(&s.Secrets, anyText),
			help: "set `NAME` from the file that NAME_FILE names",
		},
		{
			name: "set", split: values.Assignments, checkSplit: values.CheckOneAssignment, set: onto(&s.Sets, anyText),
			help: "set a variable, as `NAME=VALUE`",
		},
		{name: "umask", set: into(&s.Umask, anyText), help: "set the umask to `MODE`, such as 027"},
		{
			name: "ulimit", split: values.Words, set: onto(&s.Ulimits, anyText),
			help: "set a limit, as `NAME=SOFT[:HARD]`",
		},
	}
}

func (s *entrypointSettings) setUpOptions() []*option {
	return []*option{
		{
			name: "wait-for", split: values.Targets, set: onto(&s.Waits, anyText),
			help: "wait for `TARGET`: a URL, HOST:PORT, a socket's path or file:///PATH",
		},
		{
			name: "remove", split: values.Paths, set: onto(&s.Removals, anyText),
			help: "delete the stale PID files, locks and sockets that match `PATTERN`",
		},
		{
			name: "hooks", split: values.Paths, set: onto(&s.Hooks, anyText),
			help: "take the hooks at `PATH`, in place of " + entrypoint.DefaultHooks,
		},
		{
			name: "dir", split: values.Paths, set: onto(&s.Dirs, anyText),
			help: "create `PATH[:MODE]`, and give it to the user",
		},
		{
			name: "chown", byDefault: "all", set: into(&s.Chown, anyText),
			help: "give `SCOPE` of each --dir: all, on-mismatch or top",
		},
		{
			name: "template", split: values.Paths, set: onto(&s.Templates, anyText),
			help: "copy `SRC:DST[:MODE]` with ${NAME} expanded",
		},
		{
			name: "template-if-missing", split: values.Paths, set: onto(&s.TemplatesIfMissing, anyText),
			help: "copy `SRC:DST[:MODE]` as --template does, unless DST exists",
		},
	}
}

func (s *entrypointSettings) userOptions() []*option {
	return []*option{
		{
			name: "passwd-entry", set: into(&s.PasswdEntry, anyText),
			help: "give a uid without a passwd entry one, for `NAME`",
		},
		{name: "user", set: into(&s.User, anyText), help: "become `USER[:GROUP]`"},
		{
			name: "user-if-root", set: into(&s.UserIfRoot, anyText),
			help: "become `USER[:GROUP]` only if started as root",
		},
	}
}

func (s *entrypointSettings) commandOptions() []*option {
	return []*option{
		{
			name: "run", split: values.Whole, set: onto(&s.Commands, anyText),
			help: "run `'PROGRAM ARG...'` as the user, without a shell",
		},
		{
			name: "hook-timeout", set: s.setTimeout,
			help: "allow `D` for each wait, hook and command; without it, only a wait has a limit, of 5m",
		},
	}
}

func (s *entrypointSettings) setTimeout(value string) (err error) {
	s.HookTimeout, err = values.Duration(value)
	s.WaitTimeout = 0
	return err
}

// check adds the problems of the steps to those of the flags, so that all are reported together.
// When the flags have no problem, the steps report their own as they are parsed.
func (s *entrypointSettings) check(problems error) error {
	for _, o := range s.own {
		if given, source := o.given(); len(given) > 0 && source == o.variable {
			s.Variables = append(s.Variables, o.variable)
		}
	}
	if conflict := cmp.Or(s.checkExec(), s.init.checkWatchdogIsOn()); problems != nil || conflict != nil {
		return multierror.Append(problems, conflict, s.Validate())
	}
	return nil
}

// checkExec names the options that --exec would make void, since it leaves no init to obey them.
func (s *entrypointSettings) checkExec() error {
	if !s.Exec {
		return nil
	}
	var needy []string
	for _, o := range slices.Concat(s.init.stopping, s.init.watching) {
		if given, source := o.given(); len(given) > 0 && needsInitAlone(o.name, given) {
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

// needsInitAlone reports whether one option of init, with these values and no other option, needs an init.
func needsInitAlone(name string, given []string) bool {
	var alone initSettings
	alone.options()
	o := alone.option(name)
	o.typed = given
	return o.resolve() == nil && (alone.needsInit() || alone.watch.listen != "" || alone.namesPreset())
}

// needsInit counts --grace only if the user gave it, since it has a default.
func (s *initSettings) needsInit() bool { return s.NeedsInit() || s.option("grace").isGiven() }

func (s *entrypointSettings) supervise(r *reaper.Reaper, workload reaper.Command) (int, error) {
	var presetLine string
	if !s.Exec {
		presetLine = s.init.applyPreset(s.likelyArguments(workload), &workload)
	}
	if err := s.init.complete(r, &workload); err != nil {
		return 0, err
	}
	s.Init = s.init.Options
	s.Stay = s.Stay || s.init.needsInit()
	return s.start(r, workload, presetLine)
}

// start takes the steps. A dry run prints them, and then how the init would behave.
func (s *entrypointSettings) start(r *reaper.Reaper, workload reaper.Command, presetLine string) (int, error) {
	if !s.dryRun {
		return entrypoint.Run(r, workload, s.Options)
	}
	return 0, r.SetUp(reaper.Options{}).Await(func() error { // The plan reads files, which may be on a hung mount.
		out := standardOutput()
		problems := entrypoint.DryRun(out, workload, s.Options)
		lost := out.print(indented(presetLine) + indented(inEffect("stop", s.init.stopping)) + indented(inEffect("watch", s.init.watching)))
		return cmp.Or(problems, lost)
	})
}

// likelyArguments returns a command line that begins with the program which the workload will be. The
// entrypoint settles that only after its env files, which is too late to choose a preset.
func (s *entrypointSettings) likelyArguments(workload reaper.Command) []string {
	if s.Program == "" {
		return workload.Args
	}
	if len(workload.Args) > 0 && !strings.HasPrefix(workload.Args[0], "-") {
		// PATH may lead to a hung mount.
		_, err := threads.Do(threads.NewWorker(), func() (string, error) { return program.Find(workload.Args[0], workload.Env) })
		if err == nil {
			return workload.Args
		}
	}
	return strings.Fields(s.Program)
}

// indented returns a line of --dry-run that is no step, or "" for no line.
func indented(line string) string {
	if line == "" {
		return ""
	}
	return "   " + text.Printable(line) + "\n"
}

// inEffect returns a line for --dry-run with the values of options, defaults too, or "" if the user gave none.
func inEffect(label string, options []*option) string {
	if !slices.ContainsFunc(options, (*option).isGiven) {
		return ""
	}
	line := label + ":"
	for _, o := range options {
		values, _ := o.effective()
		separator := " "
		if o.IsBoolFlag() {
			separator = "="
		}
		for _, value := range values {
			line += " --" + o.name + separator + o.shown(value)
		}
	}
	return line
}
