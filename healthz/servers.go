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

// servers are the URLs and the addresses that a check asks, with their last answers.
type servers struct {
	client *endpoint.Client
	// targets has the URLs first, and urls is their number. answers and hasPassed have an entry for each target.
	targets   []endpoint.Target
	urls      int
	answers   []endpoint.Result
	hasPassed []bool
}

func newServers(o Options) (*servers, error) {
	s := &servers{client: &endpoint.Client{Timeout: o.HTTPTimeout, Lookup: endpoint.InHosts, Header: http.Header{}}, urls: len(o.URLs)}
	for i, written := range slices.Concat(o.URLs, o.Addresses) {
		parse, what := endpoint.ParseURL, "a URL"
		if i >= s.urls {
			parse, what = endpoint.ParseAddress, "an address"
		}
		target, err := parse(written)
		if err != nil {
			return nil, fmt.Errorf("cannot use %s: %w", what, err)
		}
		target = target.Hiding(o.Secrets)
		s.targets = append(s.targets, target)
		s.answers = append(s.answers, endpoint.Result{Name: target.Name, Err: endpoint.ErrNotAsked})
	}
	s.hasPassed = make([]bool, len(s.targets))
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
	for _, target := range s.targets {
		if err := target.CheckHost(endpoint.InHosts); err != nil {
			return fmt.Errorf("cannot check %s: %w", wording.Short(target.Name), err)
		}
	}
	return nil
}

// ask asks every server, or with onlyStarting those that have never passed.
func (s *servers) ask(onlyStarting bool) {
	var targets []endpoint.Target
	var places []int
	for i, target := range s.targets {
		if !onlyStarting || !s.hasPassed[i] {
			targets, places = append(targets, target), append(places, i)
		}
	}
	for n, answer := range s.client.Ask(targets...) {
		i := places[n]
		s.answers[i] = answer
		s.hasPassed[i] = s.hasPassed[i] || answer.Failure() == nil
	}
}

func (s *servers) anyIsStarting() bool { return slices.Contains(s.hasPassed, false) }

// findings has an entry for each server whose last answer did not pass.
func (s *servers) findings() (findings []judge.Finding) {
	for i, answer := range s.answers {
		finding := judge.Finding{Check: judge.HTTP, Answer: answer, Starting: !s.hasPassed[i]}
		if i >= s.urls {
			finding.Check = judge.Connect
		}
		if answer.Failure() != nil {
			findings = append(findings, finding)
		}
	}
	return findings
}
