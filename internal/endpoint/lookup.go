package endpoint

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
	"initbox/internal/sys"
)

// Lookup finds the addresses of a host's name. It is not asked about an IP address or localhost.
type Lookup func(name string) ([]netip.Addr, error)

// InHosts is the Lookup that knows only /etc/hosts.
func InHosts(name string) ([]netip.Addr, error) {
	hosts, err := new(procfs.FS).ReadFile("/etc/hosts")
	if sys.OutOfDescriptors(err) { // After any other error, no name is known.
		return nil, err
	}
	var addresses []netip.Addr
	for line := range strings.Lines(strings.ToLower(string(hosts))) {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line) // ADDRESS NAME...
		if len(fields) > 1 && slices.Contains(fields[1:], strings.ToLower(name)) {
			if address, err := netip.ParseAddr(fields[0]); err == nil {
				addresses = append(addresses, address)
			}
		}
	}
	if len(addresses) == 0 {
		return nil, fmt.Errorf("%s is not in /etc/hosts, and DNS is not used; give localhost or an IP address", name)
	}
	return addresses, nil
}

// CheckHost returns an error if lookup does not know the target's host.
func (t Target) CheckHost(lookup Lookup) error {
	_, err := t.locate(lookup)
	return err
}

// locate returns the IP addresses of the target's host, or none for a Unix socket.
func (t Target) locate(lookup Lookup) ([]netip.Addr, error) {
	address, err := netip.ParseAddr(t.host)
	switch {
	case t.path != "":
		return nil, nil
	case err == nil:
		return []netip.Addr{address}, nil
	case strings.EqualFold(t.host, "localhost"):
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	}
	addresses, err := lookup(t.host)
	if err == nil && len(addresses) == 0 {
		err = fmt.Errorf("%s has no address", t.host)
	}
	return addresses, err
}

// sockets returns where to connect, given the addresses of the target's host.
func (t Target) sockets(hosts []netip.Addr) (sockets []unix.Sockaddr) {
	if t.path != "" {
		return []unix.Sockaddr{&unix.SockaddrUnix{Name: t.path}}
	}
	for _, host := range hosts {
		host = host.Unmap()
		if host.Is4() {
			sockets = append(sockets, &unix.SockaddrInet4{Addr: host.As4(), Port: t.port})
		} else {
			sockets = append(sockets, &unix.SockaddrInet6{Addr: host.As16(), Port: t.port})
		}
	}
	return sockets
}
