package healthz

import (
	"fmt"

	"initbox/healthz/internal/wording"
	"initbox/internal/endpoint"
)

// targets returns the URLs, and then the addresses.
func (o Options) targets() (targets []endpoint.Target, err error) {
	for _, url := range o.URLs {
		target, err := endpoint.ParseURL(url)
		if err != nil {
			return nil, fmt.Errorf("cannot use a URL: %w", err)
		}
		targets = append(targets, target)
	}
	for _, address := range o.Addresses {
		target, err := endpoint.ParseAddress(address)
		if err != nil {
			return nil, fmt.Errorf("cannot use an address: %w", err)
		}
		targets = append(targets, target)
	}
	return targets, nil
}

// checkHosts returns an error if a target's host is a name that /etc/hosts lacks.
func (c *checker) checkHosts() error {
	for _, target := range c.targets {
		if err := target.CheckHost(endpoint.InHosts); err != nil {
			return fmt.Errorf("cannot check %s: %w", wording.Short(target.Name), err)
		}
	}
	return nil
}
