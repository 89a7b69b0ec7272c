package server

import (
	"errors"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAddressesAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"9100": ":9100", "\t:9100\n": ":9100", "127.0.0.1:9100": "127.0.0.1:9100", "0.0.0.0:1": "0.0.0.0:1",
		"[::]:9100": ":9100", "[::1]:65535": "[::1]:65535", "LocalHost:80": "127.0.0.1:80", "[::ffff:127.0.0.1]:80": "127.0.0.1:80",
	} {
		if got, err := ParseAddress(text); err != nil || got != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "port", ":": "port", ":0": "port", "65536": "port", "-1": "port", "127.0.0.1": "port", "[::1]": "port", ":http": "port",
		"::1:9100": "[::1]:9100", "example.test:80": "IP address", "[fe80::1%eth0]:80": "IP address", "256.0.0.1:80": "IP address",
		"http://localhost:9100": "not a URL", ":9100/metrics": "not a URL",
	} {
		if got, err := ParseAddress(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, %v; want an error with %q", text, got, err, want)
		}
	}
}

func TestTakenPortIsNamed(t *testing.T) {
	_, taken := serve(t)
	if _, err := new(Server).Open(taken, false); !errors.Is(err, unix.EADDRINUSE) || !strings.Contains(err.Error(), taken) {
		t.Errorf("got %v", err)
	}
}
