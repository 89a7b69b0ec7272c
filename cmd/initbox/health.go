package main

import (
	"encoding/json"
	"errors"
	"os"
	"strings"

	"initbox/cmd/initbox/internal/values"
	"initbox/healthz"
	"initbox/internal/log"
	"initbox/internal/threads"
)

// unhealthy is health's only status but 0, since Docker reserves 2 and does not define the others.
const unhealthy = 1

type healthSettings struct {
	checks checkSettings
	origin string
	asJSON bool
}

func healthCommand() *command {
	s := new(healthSettings)
	return &command{
		name:          "health",
		usage:         "fail on too many zombies or too few PIDs, and name the culprit",
		description:   "Check for zombies and for too few free PIDs, and name the culprit. Exits 0 or 1.",
		example:       "initbox health --max-zombies 50 --http http://localhost:8084/healthz",
		ownOptions:    s.options,
		run:           s.run,
		failureStatus: unhealthy,
	}
}

func (s *healthSettings) options() []*option {
	return append(s.checks.define("0"),
		originOption(&s.origin),
		&option{name: "json", help: "print the report as JSON", set: into(&s.asJSON, values.Bool)},
	)
}

func (s *healthSettings) run([]string) (int, error) {
	threads.UseOwnSettings()
	options, err := s.checks.expand(os.LookupEnv)
	if err != nil {
		return unhealthy, err
	}
	options.Origin = s.origin
	report, err := healthz.Probe(options)
	if err != nil {
		return unhealthy, err
	}
	if err := printReport(report, s.asJSON); err != nil || !report.Healthy {
		return unhealthy, err
	}
	return 0, nil
}

// printReport fails if JSON is lost, since a program is waiting to read it. The plain lines only
// explain the status, and their loss must not get a healthy container restarted.
func printReport(report healthz.Report, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(standardOutput()).Encode(report)
	}
	if err := standardOutput().print(report.String() + "\n"); err != nil {
		log.Warnf("%v; the exit status is still the verdict", err)
	}
	return nil
}

func originOption(variable *string) *option {
	return &option{
		name: "origin", category: "Naming culprits", set: into(variable, checked(checkVariableName)),
		help: "show a live culprit's value of the variable `NAME`",
	}
}

func checkVariableName(name string) error {
	if strings.ContainsAny(name, "=$, \t") || strings.HasPrefix(name, "-") {
		return errors.New("give only the name of a variable, such as ARGOCD_APP_NAME")
	}
	return nil
}
