// Package endpoint asks servers whether they are alive, as kubelet's HTTP and TCP probes do.
//
// It uses no proxy, and DNS only if the caller's Lookup does. Go's resolver leaves lookups running, each of
// which may need a thread, so the watchdog keeps to /etc/hosts.
package endpoint

import (
	"cmp"
	"errors"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"initbox/internal/text"
)

// Target is a URL to get, or an address to connect to.
type Target struct {
	// Name is for messages, and holds no password or token.
	Name string
	// A TCP server has host and port, and a Unix socket has path.
	host, path string
	port       int
	// url is nil for an address, and written is the text that url was read from.
	url     *url.URL
	written string
	// secrets are pairs: a text that no message may show, and what stands for it.
	secrets []string
}

// SocketPath returns the path of a Unix socket, and "" for a TCP server.
func (t Target) SocketPath() string { return t.path }

// Parse reads s as a URL if it begins with "http://" or "https://", and otherwise as an address.
func Parse(s string) (Target, error) {
	scheme, _, found := strings.Cut(strings.ToLower(strings.TrimSpace(s)), "://")
	if found && strings.HasPrefix(scheme, "http") {
		return ParseURL(s)
	}
	return ParseAddress(s)
}

var errNoURL = errors.New("not an HTTP URL; use one such as http://localhost:8080/healthz")

// ParseURL checks the form of a URL, which may lack "http://".
func ParseURL(s string) (Target, error) {
	s = strings.TrimSpace(s)
	if !strings.Contains(s, "://") {
		s = "http://" + s
	}
	u, err := url.Parse(s)
	if err != nil {
		return Target{}, errNoURL
	}
	target, err := targetAt(u)
	target.written = s
	return target, err
}

func targetAt(u *url.URL) (Target, error) {
	usualPort := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	if usualPort == "" || u.Host == "" || strings.Contains(u.RequestURI(), " ") {
		return Target{}, errNoURL
	}
	if u.Hostname() == "" {
		u.Host = "localhost" + u.Host
	}
	port, err := parsePort(cmp.Or(u.Port(), usualPort))
	t := Target{host: u.Hostname(), port: port, url: u}
	if strings.Contains(u.RawQuery, "=") {
		t.secrets = []string{u.RawQuery, text.WithoutSecret(u.RawQuery)}
	}
	t.Name = t.show(u)
	return t, err
}

// ParseAddress checks the form of HOST:PORT, a port of localhost, or the path of a Unix socket.
// "tcp://" or "unix:" may come first, and @NAME is an abstract socket.
func ParseAddress(s string) (Target, error) {
	s = strings.TrimSpace(s)
	path, marked := strings.CutPrefix(s, "unix:")
	if marked && !isNumber(path) { // unix:80 is a port of a host called unix.
		return socketAt(strings.TrimPrefix(path, "//"))
	}
	isRelativePath := strings.Contains(s, "/") && !strings.Contains(s, ":")
	if strings.HasPrefix(s, "@") || strings.HasPrefix(s, "/") || isRelativePath {
		return socketAt(s)
	}
	s = strings.TrimPrefix(s, "tcp://")
	if isNumber(s) {
		s = ":" + s
	}
	u, err := url.Parse("tcp://" + s)
	if err != nil || u.Port() == "" || u.Host != s {
		return Target{}, errors.New("not an address; use HOST:PORT such as localhost:6379, or a socket's path such as /run/app.sock")
	}
	if u.Hostname() == "" {
		u.Host = "localhost" + u.Host
	}
	port, err := parsePort(u.Port())
	return Target{Name: u.Host, host: u.Hostname(), port: port}, err
}

func socketAt(path string) (target Target, err error) {
	if path == "" {
		return Target{}, errors.New("the socket's path is missing")
	}
	if path[0] != '@' { // A relative path is resolved now, since the init may change its directory later.
		path, err = filepath.Abs(path)
	}
	if len(path) >= len(unix.RawSockaddrUnix{}.Path) {
		err = errors.New("a socket's whole path may have at most 107 bytes; use a link with a shorter one")
	}
	return Target{Name: path, path: path}, err
}

func isNumber(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

func parsePort(s string) (int, error) {
	port, err := strconv.ParseUint(s, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("use a port from 1 to 65535")
	}
	return int(port), nil
}
