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
			name: "max-zombies", byDefault: fmt.Sprint(defaults.MaxZombies),
			set:  into(&o.MaxZombies, values.OrOff(values.AtLeast(0))),
			help: "fail when more than `N` zombies linger",
		},
		{
			name: "max-orphans", byDefault: fmt.Sprint(defaults.MaxOrphans),
			set:  into(&o.MaxOrphans, values.OrOff(values.AtLeast(0))),
			help: "fail when more than `N` orphans are older than --min-age, or than 2m without that flag",
		},
		{
			name: "max-pid-percent", byDefault: fmt.Sprint(defaults.MaxPIDPercent),
			set:  into(&o.MaxPIDPercent, values.OrOff(values.Percent)),
			help: "fail when tasks exceed `P` percent of a known limit",
		},
		{
			name: "pid-limit", byDefault: "off", set: into(&o.PIDLimit, values.OrOff(values.AtLeast(1))),
			help: "declare a limit of `N` that the container cannot see",
		},
		{
			name: "max-pids", byDefault: "off", set: into(&o.MaxPIDs, values.OrOff(values.AtLeast(1))),
			help: "fail when more than `N` tasks are in use",
		},
		{
			name: "min-free-pids", byDefault: "auto", set: into(&o.MinFreePIDs, parseMinFree),
			help: "fail when `N` more tasks cannot be created; auto is 32, or a tenth of a small limit",
		},
		{
			name: "min-age", set: into(&o.MinAge, values.Duration),
			help: "count no process that started less than `D` ago",
		},
		{
			name: "http", split: values.URLs, set: onto(&o.URLs, targetText(endpoint.ParseURL)),
			help: "fail unless a GET of `URL` answers 200 to 399",
		},
		{
			name: "http-header", split: values.Lines, checkSplit: checkOneHeader, hide: withoutHeaderValue,
			set:  onto(&o.Headers, checked(checkHeader)),
			help: "send `'NAME: VALUE'` with each GET",
		},
		{
			name: "connect", split: values.Words, set: onto(&o.Addresses, targetText(endpoint.ParseAddress)),
			help: "fail unless `ADDR` accepts a connection",
		},
		{
			name: "http-timeout", byDefault: defaults.HTTPTimeout.String(), set: into(&o.HTTPTimeout, parseHTTPTimeout),
			help: "allow `D` for each GET and each connection",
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
