package endpoint

import (
	"errors"
	"strings"
)

// mostRedirects is the number of redirects at which kubelet gives up.
const mostRedirects = 10

var (
	errEndlessRedirects = errors.New("stopped after 10 redirects")
	errBadRedirect      = errors.New("a redirect's Location is not an HTTP URL")
)

// follow begins a request for the URL that the reply redirects to. Like kubelet, it does not leave the first
// host. Unlike kubelet, it cannot follow to https. If it returns false, either Err is set, or the redirect
// itself is the last answer.
func (e *exchange) follow() (followed bool) {
	location, err := e.asked.url.Parse(e.reply.location)
	if err != nil {
		e.Err = errBadRedirect
		return false
	}
	if !strings.EqualFold(location.Hostname(), e.server.host) || location.Scheme == "https" {
		return false
	}
	next, err := targetAt(location)
	if err != nil {
		e.Err = errBadRedirect
		return false
	}
	e.redirects++
	if e.redirects == mostRedirects {
		e.Err = errEndlessRedirects
		return false
	}
	e.Err = nil // An error in the body of a redirect does not matter.
	e.Redirect = next.Name
	e.ask(next)
	return true
}
