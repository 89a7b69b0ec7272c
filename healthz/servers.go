package healthz

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"initbox/healthz/internal/judge"
	"initbox/healthz/internal/wording"
	"initbox/internal/endpoint"
)

// servers are the URLs and the addresses that a check asks.
type servers struct {
	client *endpoint.Client
	// targets has the URLs first.
	targets []*target
}

// target is a URL or an address, with its last answer.
type target struct {
	endpoint.Target
	// check is judge.HTTP or judge.Connect.
	check     judge.Check
	answer    endpoint.Result
	hasPassed bool
}

func newServers(o Options) (*servers, error) {
	s := &servers{client: &endpoint.Client{Timeout: o.HTTPTimeout, Lookup: endpoint.InHosts, Header: http.Header{}}}
	for i, written := range slices.Concat(o.URLs, o.Addresses) {
		check, parse, what := judge.HTTP, endpoint.ParseURL, "a URL"
		if i >= len(o.URLs) {
			check, parse, what = judge.Connect, endpoint.ParseAddress, "an address"
		}
		parsed, err := parse(written)
		if err != nil {
			return nil, fmt.Errorf("cannot use %s: %w", what, err)
		}
		parsed = parsed.Hiding(o.Secrets)
		s.targets = append(s.targets, &target{Target: parsed, check: check, answer: endpoint.Result{Name: parsed.Name, Err: endpoint.ErrNotAsked}})
	}
	for _, line := range o.Headers {
		name, value, err := endpoint.ParseHeader(line)
		if err != nil {
			return nil, fmt.Errorf("cannot use a header: %w", err)
		}
		s.client.Header.Add(name, value)
	}
	if len(s.client.Header["Host"]) > 1 {
		return nil, errors.New("cannot send two Host headers; give one")
	}
	return s, nil
}

// checkHosts returns an error if a target's host is a name that /etc/hosts lacks.
func (s *servers) checkHosts() error {
	for _, t := range s.targets {
		if err := t.CheckHost(endpoint.InHosts); err != nil {
			return fmt.Errorf("cannot check %s: %w", wording.Short(t.Name), err)
		}
	}
	return nil
}

// ask asks the targets all at once, and records their answers.
func (s *servers) ask(targets []*target) {
	var endpoints []endpoint.Target
	for _, t := range targets {
		endpoints = append(endpoints, t.Target)
	}
	for i, answer := range s.client.Ask(endpoints...) {
		t := targets[i]
		t.answer = answer
		t.hasPassed = t.hasPassed || answer.Failure() == nil
	}
}

// starting returns the targets that have never passed.
func (s *servers) starting() []*target {
	return slices.DeleteFunc(slices.Clone(s.targets), func(t *target) bool { return t.hasPassed })
}

// findings has an entry for each target whose last answer did not pass.
func (s *servers) findings() (findings []judge.Finding) {
	for _, t := range s.targets {
		if t.answer.Failure() != nil {
			findings = append(findings, judge.Finding{Check: t.check, Answer: t.answer, Starting: !t.hasPassed})
		}
	}
	return findings
}
