package endpoint

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/text"
)

const (
	// mostRedirects and bodyLimit are kubelet's.
	mostRedirects, bodyLimit = 10, 10 << 10
	// headLimit bounds the memory that a server's headers can take in PID 1.
	headLimit  = 64 << 10
	quoteLimit = 160
)

var (
	errNotHTTP          = errors.New("the answer is not HTTP")
	errNoAnswer         = errors.New("the connection was closed without an answer")
	errCut              = errors.New("the connection was closed in the middle of the answer")
	errLongHead         = errors.New("the answer's headers have over 64 KiB")
	errEndlessRedirects = errors.New("stopped after 10 redirects")
	errBadRedirect      = errors.New("a redirect's Location is not an HTTP URL")

	// ErrNoTLS says that an https URL leads to a server that speaks something else.
	ErrNoTLS = errors.New("the server does not speak TLS on that port")
)

// get asks for the target's URL, and follows redirects on the same host, as kubelet does. The name in a Host header
// stands for the same host too, unless the redirect leads to a port that has never been open here, and so is a proxy's.
func (e *exchange) get() (status int, err error) {
	asked, host := e.target, e.client.Header.Get("Host")
	alias := cmp.Or((&url.URL{Host: host}).Hostname(), e.target.host)
	for range mostRedirects {
		answer, err := e.roundTrip(asked, host)
		if !strings.EqualFold(asked.host, e.target.host) && e.client.isAlwaysClosed(asked.port, err) {
			e.LeftHost = true
			return status, nil
		}
		if err != nil {
			return 0, err
		}
		status = answer.StatusCode
		if !isRedirect(answer) {
			return status, nil
		}
		location, err := url.Parse(answer.Header.Get("Location"))
		if err != nil {
			return 0, errBadRedirect
		}
		next := asked.url.ResolveReference(location)
		if !strings.EqualFold(next.Hostname(), e.target.host) && !strings.EqualFold(next.Hostname(), alias) {
			e.LeftHost = true
			return status, nil
		}
		asked, err = targetAt(next)
		if err != nil {
			return 0, errBadRedirect
		}
		if location.IsAbs() { // The server has named the host that it wants.
			host = ""
		}
		e.Redirect = text.Truncate(e.target.show(next), quoteLimit)
	}
	return 0, errEndlessRedirects
}

// isAlwaysClosed takes the outcome of a request, and reports whether its port has refused every one so far.
func (c *Client) isAlwaysClosed(port int, outcome error) bool {
	if outcome != unix.ECONNREFUSED {
		c.openPorts.Store(port, true)
	}
	_, hasBeenOpen := c.openPorts.Load(port)
	return !hasBeenOpen
}

func isRedirect(answer *http.Response) bool {
	return slices.Contains([]int{301, 302, 303, 307, 308}, answer.StatusCode) && answer.Header.Get("Location") != ""
}

// roundTrip makes one request on a connection of its own, and reads as much of the body as kubelet would.
// It does without an http.Transport, whose goroutines need threads, and outlive a request that has timed out:
// a silent TLS server would cost a socket at each check.
func (e *exchange) roundTrip(target Target, host string) (*http.Response, error) {
	var conn net.Conn
	conn, err := e.dial(target)
	if err != nil {
		return nil, err
	}
	if target.url.Scheme == "https" {
		// As for kubelet, no certificate is verified: it would name the service, and not the address that a check asks.
		conn = tls.Client(conn, &tls.Config{InsecureSkipVerify: true, ServerName: target.host})
	}
	defer func() { _ = conn.Close() }()
	out := bufio.NewWriter(conn)
	_ = e.request(target.url, host).Write(out) // The request is well-formed, and Flush repeats an error of the connection.
	if err := out.Flush(); err != nil {
		return nil, explain(err)
	}
	answer, err := e.readHead(conn)
	if err != nil || isRedirect(answer) {
		return answer, err
	}
	body, err := io.ReadAll(io.LimitReader(answer.Body, bodyLimit))
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, fmt.Errorf("status %d, but the answer did not end within %v", answer.StatusCode, e.client.Timeout)
	}
	if err != nil {
		return nil, explain(err)
	}
	if !passes(answer.StatusCode) {
		e.quote(body)
	}
	return answer, nil
}

func (e *exchange) request(u *url.URL, host string) *http.Request {
	request := &http.Request{URL: u, Host: host, Close: true, Header: http.Header{"User-Agent": {"initbox"}, "Accept": {"*/*"}}}
	if u.User != nil {
		password, _ := u.User.Password()
		request.SetBasicAuth(u.User.Username(), password)
	}
	maps.Copy(request.Header, e.client.Header)
	return request
}

// readHead reads up to the body of the final answer.
func (e *exchange) readHead(conn net.Conn) (*http.Response, error) {
	limited := &io.LimitedReader{R: conn, N: headLimit}
	in := bufio.NewReader(limited)
	if _, err := in.Peek(1); err != nil {
		return nil, explain(err)
	}
	if start, _ := in.Peek(in.Buffered()); start[0] != 'H' {
		e.quote(start)
		return nil, errNotHTTP
	}
	for {
		answer, err := http.ReadResponse(in, nil)
		switch {
		case err != nil && limited.N == 0:
			return nil, errLongHead
		case err != nil && !time.Now().Before(e.deadline): // A line that the deadline has cut off looks malformed.
			return nil, os.ErrDeadlineExceeded
		case err != nil:
			return nil, explain(err)
		case answer.StatusCode >= 200 || answer.StatusCode == http.StatusSwitchingProtocols: // The others are interim answers.
			limited.N = headLimit // The body's chunks and trailers get as much again.
			return answer, nil
		}
	}
}

// explain returns an error of the connection as it is, and replaces any other, since net/http's may quote a secret.
func explain(err error) error {
	_, isNoTLS := errors.AsType[tls.RecordHeaderError](err)
	_, isOfConnection := errors.AsType[net.Error](err)
	switch {
	case isNoTLS:
		return ErrNoTLS
	case err == io.EOF:
		return errNoAnswer
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errCut
	case isOfConnection, strings.HasPrefix(err.Error(), "tls: "):
		return err
	}
	return errNotHTTP
}

// quote keeps the start of an answer, on one line. A server may repeat the request's headers, and a long
// word in one is likely a credential.
func (e *exchange) quote(answer []byte) {
	const shortestCredential = 8
	shown := e.target.hide(string(answer))
	for name, values := range e.request(e.target.url, "").Header {
		for word := range strings.FieldsFuncSeq(strings.Join(values, " "), func(r rune) bool { return strings.ContainsRune(" ;,", r) }) {
			if name != "Host" && len(word) >= shortestCredential {
				shown = strings.ReplaceAll(shown, word, "...")
			}
		}
	}
	e.Quote = text.Truncate(strings.Join(strings.Fields(shown), " "), quoteLimit)
}
