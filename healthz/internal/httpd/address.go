package httpd

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Address is where a Server listens.
type Address struct {
	// host is the zero value for every address of both families.
	host netip.Addr
	port uint16
}

// ParseAddress reads PORT, :PORT or HOST:PORT, where HOST is localhost or an IP address. The error
// leaves it to the caller to quote the text.
func ParseAddress(text string) (Address, error) {
	host, port := "", strings.TrimSpace(text)
	if i := strings.LastIndexByte(port, ':'); i >= 0 {
		host, port = port[:i], port[i+1:]
	}
	number, err := strconv.ParseUint(port, 10, 16)
	switch {
	case strings.Contains(text, "/"):
		return Address{}, errors.New("give a port or an address, not a URL or a path; use one such as :9100 or 127.0.0.1:9100")
	case err != nil || number == 0:
		return Address{}, errors.New("it must end in a port from 1 to 65535, as :9100 and 127.0.0.1:9100 do")
	case host == "":
		return Address{port: uint16(number)}, nil
	case strings.EqualFold(host, "localhost"):
		host = "127.0.0.1"
	}
	parsed, err := netip.ParseAddrPort(host + ":" + port)
	if err != nil || parsed.Addr().Zone() != "" {
		return Address{}, errors.New("the host must be empty, localhost or an IP address, as in :9100, 127.0.0.1:9100 and [::1]:9100")
	}
	return Address{host: parsed.Addr().Unmap(), port: parsed.Port()}, nil
}

// String returns a text that ParseAddress reads.
func (a Address) String() string {
	if !a.host.IsValid() {
		return ":" + strconv.Itoa(int(a.port))
	}
	return netip.AddrPortFrom(a.host, a.port).String()
}

// open returns a socket that listens on a. "Every address" means IPv4 alone where IPv6 is absent.
func (a Address) open() (int, error) {
	port := int(a.port)
	if a.host.Is4() {
		return listenOn(unix.AF_INET, &unix.SockaddrInet4{Addr: a.host.As4(), Port: port})
	}
	socket, err := listenOn(unix.AF_INET6, &unix.SockaddrInet6{Addr: a.host.As16(), Port: port})
	everywhere := !a.host.IsValid() || a.host.IsUnspecified()
	if everywhere && err != nil && err != unix.EADDRINUSE {
		return listenOn(unix.AF_INET, &unix.SockaddrInet4{Port: port})
	}
	return socket, err
}

func listenOn(family int, address unix.Sockaddr) (int, error) {
	socket, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	// The server works without any of these options, so a kernel may refuse them.
	for _, option := range [...]struct{ level, name, value int }{
		// A restarted container finds the connections of the last one still on the pod's port.
		{unix.SOL_SOCKET, unix.SO_REUSEADDR, 1},
		{unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, 0},
		// The kernel holds a connection back until its client sends, or for a second. So a probe is answered
		// as soon as it is accepted, and a flood of other clients cannot push it out in between.
		{unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT, 1},
		// What a client leaves unread counts toward the container's memory.
		{unix.SOL_SOCKET, unix.SO_SNDBUF, 64 << 10},
	} {
		_ = unix.SetsockoptInt(socket, option.level, option.name, option.value)
	}
	err = unix.Bind(socket, address)
	if err == nil {
		err = unix.Listen(socket, unix.SOMAXCONN)
	}
	if err != nil {
		unix.Close(socket)
		return 0, err
	}
	return socket, nil
}
