package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"initbox/cmd/initbox/internal/values"
	"initbox/healthz"
	"initbox/internal/endpoint"
	"initbox/internal/log"
	"initbox/internal/threads"
)

// unhealthy is health's only status but 0, since Docker reserves 2 and does not define the others.
const unhealthy = 1

type healthSettings struct {
	thresholds healthz.Options
	asJSON     bool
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
	return append(thresholdOptions(&s.thresholds),
		originOption(&s.thresholds.Origin),
		&option{name: "json", help: "print the report as JSON", set: into(&s.asJSON, values.Bool)},
	)
}

func (s *healthSettings) run([]string) (int, error) {
	threads.UseOwnSettings()
	report, err := healthz.Probe(s.thresholds)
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

// thresholdOptions serve health and the watchdog.
func thresholdOptions(o *healthz.Options) []*option {
	defaults := healthz.Defaults()
	options := []*option{
		{
			name: "max-zombies", placeholder: "N", byDefault: fmt.Sprint(defaults.MaxZombies),
			set:  into(&o.MaxZombies, values.OrOff(values.AtLeast(0))),
			help: "fail when more than N zombies linger; off disables, here and below",
		},
		{
			name: "max-pid-percent", placeholder: "P", byDefault: fmt.Sprint(defaults.MaxPIDPercent),
			set:  into(&o.MaxPIDPercent, values.OrOff(values.Percent)),
			help: "fail when tasks exceed P% of the tightest known limit",
		},
		{
			name: "pid-limit", placeholder: "N", byDefault: "off", set: into(&o.PIDLimit, values.OrOff(values.AtLeast(1))),
			help: "declare a limit that the container cannot see, such as its pod's",
		},
		{
			name: "max-pids", placeholder: "N", byDefault: "off", set: into(&o.MaxPIDs, values.OrOff(values.AtLeast(1))),
			help: "fail when more than N tasks are in use",
		},
		{
			name: "min-free-pids", placeholder: "N", byDefault: "auto", set: into(&o.MinFreePIDs, parseMinFree),
			help: "fail when N more tasks cannot be created; auto is 32, or a tenth of a small limit",
		},
		{
			name: "min-age", placeholder: "D", byDefault: "0", set: into(&o.MinAge, values.Duration),
			help: "take a process that started less than D ago for work in progress, and do not count it",
		},
		{
			name: "http", placeholder: "URL", split: values.URLs, set: onto(&o.URLs, targetText(endpoint.ParseURL)),
			help: "fail unless a GET of URL answers 200 to 399",
		},
		{
			name: "connect", placeholder: "ADDR", split: values.Words, set: onto(&o.Addresses, targetText(endpoint.ParseAddress)),
			help: "fail unless HOST:PORT, or the Unix socket at a path, accepts a connection",
		},
		{
			name: "http-timeout", placeholder: "D", byDefault: defaults.HTTPTimeout.String(), set: into(&o.HTTPTimeout, parseHTTPTimeout),
			help: "time limit for each GET and each connection",
		},
	}
	return under("Checks", options...)
}

func originOption(variable *string) *option {
	return &option{
		name: "origin", placeholder: "NAME", category: "Naming culprits", set: into(variable, checked(checkVariableName)),
		help: "follow the name of a live culprit with its value of this variable, such as ARGOCD_APP_NAME",
	}
}

func checkVariableName(name string) error {
	if strings.ContainsAny(name, "=$, \t") || strings.HasPrefix(name, "-") {
		return errors.New("give only the name of a variable, such as ARGOCD_APP_NAME")
	}
	return nil
}

func parseMinFree(s string) (int, error) {
	if strings.EqualFold(s, "auto") {
		return healthz.Auto, nil
	}
	return values.OrOff(values.Between(0, healthz.MostFreePIDs))(s)
}

// targetText checks only the form of a target, since a hook may yet add its host to /etc/hosts.
func targetText(parse func(string) (endpoint.Target, error)) func(string) (string, error) {
	return func(s string) (string, error) {
		_, err := parse(s)
		return s, err
	}
}

func parseHTTPTimeout(s string) (time.Duration, error) {
	timeout, err := values.Duration(s)
	if err == nil && timeout == 0 {
		err = errors.New("a probe needs a time limit; use one such as 800ms")
	}
	return timeout, err
}
