package endpoint

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

// hop is a target or one of its redirects. It is kept, so that the same route costs nothing next time.
type hop struct {
	Target
	// location is the header that led here.
	location  string
	addresses []unix.Sockaddr
}

// mostRedirects is the one at which kubelet gives up.
const mostRedirects = 10

var (
	errEndlessRedirects = errors.New("stopped after 10 redirects")
	errBadRedirect      = errors.New("a redirect's Location is not an HTTP URL")
)

// follow moves to where the reply redirects. If it does not, the redirect is the last answer, or
// there is an Err. Like kubelet it stays on the first host; unlike it, it cannot follow to https.
func (e *exchange) follow() bool {
	next := e.hop + 1
	if next == len(e.route) || e.route[next].location != string(e.reply.location) {
		location := string(e.reply.location)
		u, err := e.route[e.hop].url.Parse(location)
		if err == nil && (!strings.EqualFold(u.Hostname(), e.route[0].host) || u.Scheme == "https") {
			return false
		}
		var target Target
		if err == nil {
			target, err = targetAt(u)
		}
		if err != nil {
			e.Err = errBadRedirect
			return false
		}
		e.route = append(e.route[:next], hop{target, location, target.sockets(e.hosts)})
	}
	if next == mostRedirects {
		e.Err = errEndlessRedirects
		return false
	}
	e.hop = next
	return true
}
