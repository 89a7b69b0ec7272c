package main

import (
	"errors"
	"os"
	"strings"

	"initbox/cmd/initbox/internal/values"
	"initbox/entrypoint"
	"initbox/internal/accounts"
	"initbox/internal/envfile"
	"initbox/internal/log"
	"initbox/reaper"
)

func runEntrypoint(args []string) (int, error) {
	var settings entrypointSettings
	r, workload, err := settings.syntax().parseWorkload(args, reaper.New)
	if err != nil {
		return 0, err
	}
	return settings.run(r, workload)
}

// runEntrypointScript stands in for Argo CD's entrypoint.sh, whose arguments are all the workload's.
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
}

func (s *entrypointSettings) syntax() syntax {
	return syntax{
		name:     "entrypoint",
		summary:  "Load the environment, run pre-start hooks, change user, and start the workload.",
		example:  "initbox entrypoint --secret DB_PASSWORD --user app -- kargo controller",
		operands: workloadOperands,
		options: append([]*option{
			{
				name: "hooks", placeholder: "PATH", split: values.Paths, set: onto(&s.Hooks, anyText),
				help: "a directory of hooks, or one, in place of " + entrypoint.DefaultHooks,
			},
			{
				name: "hook-timeout", placeholder: "D", byDefault: "5m", set: into(&s.HookTimeout, values.Duration),
				help: "time limit for each hook; 0 is none",
			},
			{
				name: "env-file", placeholder: "FILE", split: values.Paths, set: onto(&s.EnvFiles, anyText),
				help: "load variables from FILE",
			},
			{
				name: "secret", placeholder: "NAME", split: values.Words, set: onto(&s.Secrets, checked(checkVariableName)),
				help: "set NAME from the file that NAME_FILE names",
			},
			{
				name: "user", placeholder: "USER[:GROUP]", set: into(&s.User, checked(accounts.CheckSpec)),
				help: "become this user after the hooks",
			},
			{
				name: "passwd-entry", placeholder: "NAME", set: into(&s.PasswdEntry, checked(checkUserName)),
				help: "give a uid without a passwd entry one of this name, as ssh demands",
			},
			{name: "dry-run", help: "print the plan, check all that can be checked, and run nothing", set: into(&s.dryRun, values.Bool)},
		}, s.init.options()...),
	}
}

func (s *entrypointSettings) run(r *reaper.Reaper, workload reaper.Command) (int, error) {
	if err := s.init.armWatchdog(r); err != nil {
		return 0, err
	}
	s.Init, s.Stay = s.init.Options, s.Stay || s.init.NeedsInit() || s.init.grace.IsSet()
	if s.dryRun {
		return 0, entrypoint.DryRun(os.Stdout, workload, s.Options)
	}
	status, err := entrypoint.Run(r, workload, s.Options)
	if err != nil {
		var reasons []string
		for _, problem := range problemsIn(err) {
			reasons = append(reasons, problem.Error())
		}
		log.WriteTermination(s.Init.Watchdog.TerminationLog, strings.Join(reasons, " | "))
	}
	return status, err
}

func checkVariableName(name string) error {
	if !envfile.ValidName(name) {
		return errors.New("use the name of a variable, such as DB_PASSWORD")
	}
	return nil
}

func checkUserName(name string) error {
	if !envfile.ValidName(name) {
		return errors.New("use a user name of letters, digits, _ and -, such as default")
	}
	return nil
}
