package lab

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

// Site is an address on loopback for a server that a test starts.
type Site struct {
	t       testing.TB
	Address string
}

var sites atomic.Int32

// NewSite gives each caller a host of its own. A port that is free now may be taken by the time
// that the server starts.
func NewSite(t testing.TB) Site {
	pid, n := os.Getpid(), sites.Add(1)
	return Site{t, fmt.Sprintf("127.%d.%d.%d:19100", 1+pid/256%254, pid%256, 1+n%254)}
}

// SiteAt is for a server whose address a recipe has chosen.
func SiteAt(t testing.TB, address string) Site { return Site{t, address} }

// URL returns that of a path.
func (s Site) URL(path string) string { return "http://" + s.Address + path }

var webClient = http.Client{Timeout: Deadline, Transport: &http.Transport{DisableKeepAlives: true}}

// Try makes one GET.
func (s Site) Try(path string) (status int, body string, err error) {
	reply, err := webClient.Get(s.URL(path))
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = reply.Body.Close() }()
	content, err := io.ReadAll(reply.Body)
	return reply.StatusCode, string(content), err
}

// Get makes one GET, which must be answered.
func (s Site) Get(path string) (status int, body string) {
	s.t.Helper()
	status, body, err := s.Try(path)
	Must(s.t, err)
	return status, body
}

// Await waits until the server is up and a page holds text, and returns the page.
func (s Site) Await(path, text string) (body string) {
	s.t.Helper()
	var err error
	if !holdsInTime(func() bool { _, body, err = s.Try(path); return err == nil && strings.Contains(body, text) }) {
		s.t.Fatalf("gave up waiting until %s holds %q: %v\n%s", path, text, err, body)
	}
	return body
}

// Metrics returns the value of each series, by its name and labels as they are written.
func (s Site) Metrics() map[string]float64 {
	s.t.Helper()
	_, body := s.Get("/metrics")
	values := map[string]float64{}
	for line := range strings.Lines(body) {
		if i := strings.LastIndexByte(line, ' '); i > 0 && line[0] != '#' {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[i:]), 64)
			Must(s.t, err)
			values[line[:i]] = value
		}
	}
	return values
}
