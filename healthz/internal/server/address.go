package server

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"
)

// ParseAddress reads PORT, :PORT or HOST:PORT, where HOST is localhost or an IP address. It returns the form that
// package net takes, in which an empty host means every address. The error leaves it to the caller to quote the text.
func ParseAddress(text string) (string, error) {
	host, port := "", strings.TrimSpace(text)
	if i := strings.LastIndexByte(port, ':'); i >= 0 {
		host, port = port[:i], port[i+1:]
	}
	number, err := strconv.ParseUint(port, 10, 16)
	switch {
	case strings.Contains(text, "/"):
		return "", errors.New("give a port or an address, not a URL or a path; use one such as :9100 or 127.0.0.1:9100")
	case err != nil || number == 0:
		return "", errors.New("it must end in a port from 1 to 65535, as :9100 and 127.0.0.1:9100 do")
	case host == "", host == "[::]": // With an empty host, package net falls back to IPv4 where IPv6 is absent.
		return ":" + port, nil
	case strings.EqualFold(host, "localhost"):
		host = "127.0.0.1"
	}
	parsed, err := netip.ParseAddrPort(host + ":" + port)
	if err != nil || parsed.Addr().Zone() != "" {
		return "", errors.New("the host must be empty, localhost or an IP address, as in :9100, 127.0.0.1:9100 and [::1]:9100")
	}
	return netip.AddrPortFrom(parsed.Addr().Unmap(), parsed.Port()).String(), nil
}
