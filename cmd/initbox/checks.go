package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/go-multierror"

	"initbox/cmd/initbox/internal/values"
	"initbox/healthz"
	"initbox/internal/endpoint"
	"initbox/internal/syntax"
)

// checkSettings are what health and the watchdog share. They are read in two rounds, since the watchdog's ${}
// stands for a variable of the workload, which is known only just before the start.
type checkSettings struct{ options []*option }

// define returns the options. Setting one only checks its value, as far as that can be done without variables.
func (s *checkSettings) define(defaultMinAge string) []*option {
	s.options = under("Checks", checkOptions(new(healthz.Options))...)
	for _, o := range s.options {
		set := o.set
		o.set = func(written string) error {
			parsed, err := syntax.ParseText(written)
			if err != nil || !parsed.IsConstant() {
				return err
			}
			return set(parsed.String())
		}
	}
	named(s.options, "min-age").byDefault = defaultMinAge
	return s.options
}

// expand returns the settings with each ${} replaced, or all their problems.
func (s *checkSettings) expand(lookup syntax.Lookup) (healthz.Options, error) {
	result := healthz.Defaults()
	result.Secrets = map[string]string{}
	noteSecret := func(name string) (value string, isSet bool) {
		value, isSet = lookup(name)
		result.Secrets[name] = value
		return value, isSet
	}
	var problems *multierror.Error
	for _, final := range checkOptions(&result) {
		given, source := named(s.options, final.name).effective()
		for _, written := range given {
			parsed, _ := syntax.ParseText(written) // The first round has accepted it.
			value, err := parsed.Expand(noteSecret)
			if err == nil && strings.TrimSpace(value) == "" {
				err = errors.New("it expands to nothing; set its variable, or give it a default")
			}
			if err == nil {
				err = final.set(value)
			}
			if err != nil {
				problems = multierror.Append(problems, final.badValue(written, source, err))
			}
		}
	}
	if len(named(s.options, "http-header").typed) > 0 && len(result.URLs) == 0 { // The variable may be for another check.
		problems = multierror.Append(problems, errors.New("--http-header does nothing without --http; add a URL, or leave the header out"))
	}
	if named(s.options, "min-age").isGiven() {
		result.OrphanAge = max(result.MinAge, time.Nanosecond) // Zero would turn the check off.
	}
	return result, problems.ErrorOrNil()
}

func checkOptions(o *healthz.Options) []*option {
	defaults := healthz.Defaults()
	return []*option{
		{
			name: "max-zombies", placeholder: "N", byDefault: fmt.Sprint(defaults.MaxZombies),
			set:  into(&o.MaxZombies, values.OrOff(values.AtLeast(0))),
			help: "fail when more than N zombies linger; off disables, here and below",
		},
		{
			name: "max-orphans", placeholder: "N", byDefault: fmt.Sprint(defaults.MaxOrphans),
			set:  into(&o.MaxOrphans, values.OrOff(values.AtLeast(0))),
			help: "fail when more than N orphans are older than --min-age, or than two minutes without that flag",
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
			name: "min-age", placeholder: "D", set: into(&o.MinAge, values.Duration),
			help: "take a process that started less than D ago for work in progress, and do not count it",
		},
		{
			name: "http", placeholder: "URL", split: values.URLs, set: onto(&o.URLs, targetText(endpoint.ParseURL)),
			help: "fail unless a GET of URL answers 200 to 399; https is not verified",
		},
		{
			name: "http-header", placeholder: "'NAME: VALUE'", split: values.Lines, checkSplit: checkOneHeader, hide: withoutHeaderValue,
			set:  onto(&o.Headers, checked(checkHeader)),
			help: "send this header with each GET",
		},
		{
			name: "connect", placeholder: "ADDR", split: values.Terms, set: onto(&o.Addresses, targetText(endpoint.ParseAddress)),
			help: "fail unless HOST:PORT, or the Unix socket at a path, accepts a connection",
		},
		{
			name: "http-timeout", placeholder: "D", byDefault: defaults.HTTPTimeout.String(), set: into(&o.HTTPTimeout, parseHTTPTimeout),
			help: "time limit for each GET and each connection",
		},
	}
}

func checkHeader(line string) error {
	_, _, err := endpoint.ParseHeader(line)
	return err
}

// checkOneHeader refuses a line of the variable that could also be two headers with a comma between them.
func checkOneHeader(line string) error {
	for _, part := range syntax.Split(line, ",")[1:] {
		name, value, _ := strings.Cut(part, ":")
		if endpoint.IsHeaderName(strings.TrimSpace(name)) && value != "" && !strings.HasPrefix(value, "//") {
			return errors.New("a comma before NAME: is ambiguous here; write ${COMMA:-,} for a comma in a value, or a line end between two headers")
		}
	}
	return nil
}

func withoutHeaderValue(line string) string {
	name, _, found := strings.Cut(line, ":")
	if !found || !endpoint.IsHeaderName(strings.TrimSpace(name)) {
		return "..."
	}
	return name + ": ..."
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
