package main

import (
	"slices"

	"initbox/reaper"
)

func execCommand() *command {
	s := new(entrypointSettings)
	s.NoSetUp, s.Exec = true, true
	return &command{
		name:  "exec",
		usage: "become a program with the workload's variables and user",
		description: `Become a program with the workload's env files, secrets, variables, limits and user, as for docker exec
or a HEALTHCHECK. It reads the same variables as entrypoint, never takes the set-up, and never stays as an init.`,
		example:  "initbox exec --expand -- redis-cli -a '${REDIS_PASSWORD}' ping",
		operands: workloadOperands,
		ownOptions: func() []*option {
			s.own = slices.Concat(
				under("The program", s.expandOption(), s.dryRunOption()),
				under("Environment and limits", s.environmentOptions()...),
				under("The user", s.userOptions()...),
			)
			return s.own
		},
		supervise: func(r *reaper.Reaper, program reaper.Command) (int, error) { return s.start(r, program, "") },
		check:     s.check,
		isStart:   true,
	}
}
