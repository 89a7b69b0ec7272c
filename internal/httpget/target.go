// Package httpget asks local servers whether they are alive.
//
// It does without net and net/http, which would double the binary and start goroutines that block.
// The watchdog can afford neither. So there is no TLS, no proxy, no redirect and no DNS.
package httpget

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Target is a URL that is ready to be asked.
type Target struct {
	// URL is for messages, and holds no password.
	URL       string
	addresses []unix.Sockaddr
	request   []byte
}

// Parse checks a URL and finds its host.
func Parse(raw string) (Target, error) {
	if raw = strings.TrimSpace(raw); !strings.Contains(raw, "://") {
		raw = "http://" + raw
	}
	u, err := url.Parse(raw)
	switch {
	case err == nil && u.Scheme == "https":
		return Target{}, errors.New("https is not supported; use the server's plain HTTP port")
	case err != nil || u.Scheme != "http" || u.Host == "" || strings.Contains(u.RequestURI(), " "):
		return Target{}, errors.New("not an HTTP URL; use one such as http://localhost:8080/healthz")
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16)
	if err != nil || port == 0 {
		return Target{}, errors.New("use a port from 1 to 65535")
	}
	target := Target{URL: u.Redacted(), request: []byte(request(u))}
	for _, address := range resolve(u.Hostname()) {
		target.addresses = append(target.addresses, socketAddress(address, int(port)))
	}
	if len(target.addresses) == 0 {
		return Target{}, fmt.Errorf("%s is not in /etc/hosts, and DNS is not used; give localhost or an IP address", u.Hostname())
	}
	return target, nil
}

func socketAddress(address netip.Addr, port int) unix.Sockaddr {
	if address.Is4() {
		return &unix.SockaddrInet4{Addr: address.As4(), Port: port}
	}
	return &unix.SockaddrInet6{Addr: address.As16(), Port: port}
}

func request(u *url.URL) string {
	host := u.Host
	if u.Hostname() == "" {
		host = "localhost" + host
	}
	lines := "GET " + u.RequestURI() + " HTTP/1.1\r\nHost: " + host + "\r\nUser-Agent: initbox\r\nAccept: */*\r\nConnection: close\r\n"
	if u.User != nil {
		password, _ := u.User.Password()
		lines += "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)) + "\r\n"
	}
	return lines + "\r\n"
}

func resolve(host string) []netip.Addr {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address}
	}
	if host = strings.ToLower(host); host == "" || host == "localhost" {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	}
	hosts, _ := os.ReadFile("/etc/hosts") // Without the file, no name is known.
	var addresses []netip.Addr
	for line := range strings.Lines(strings.ToLower(string(hosts))) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 1 && slices.Contains(fields[1:], host) {
			if address, err := netip.ParseAddr(fields[0]); err == nil {
				addresses = append(addresses, address)
			}
		}
	}
	return addresses
}
