package endpoint

import (
	"errors"
	"strings"
)

// mostRedirects is the one at which kubelet gives up.
const mostRedirects = 10

var (
	errEndlessRedirects = errors.New("stopped after 10 redirects")
	errBadRedirect      = errors.New("a redirect's Location is not an HTTP URL")
)

// follow asks where the reply redirects to. If it does not, the redirect is the last answer, or
// there is an Err. Like kubelet it stays on the first host; unlike it, it cannot follow to https.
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
	e.Err, e.Redirect = nil, next.Name // What became of a redirect's body does not matter.
	e.ask(next)
	return true
}
