package httpd

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
)

var requests = []struct {
	text   string
	status Status
	path   string
}{
	{"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n", 200, "/healthz"},
	{"HEAD /metrics?a=b HTTP/1.0\r\n\r\n", 200, "/metrics"},
	{"\r\nGET / HTTP/1.1\nHost: a\n\n", 200, "/"},
	{"GET http://a:1/metrics?x=/y HTTP/1.1\r\n\r\n", 200, "/metrics"},
	{"GET /a HTTP/1.1\r\nCookie: " + strings.Repeat("é", 4000) + "\r\n\r\nGET /b", 200, "/a"},
	{"GET /healthz HTTP/1.1\r\nHost: a\r\n", 0, ""},
	{"GET /hea", 0, ""},
	{"POST /healthz HTTP/1.1\r\n", 405, ""},
	{"GET /healthz\r\n", 400, ""},
	{"GET healthz HTTP/1.1\r\n", 400, ""},
	{"GET /a b HTTP/1.1\r\n", 400, ""},
	{"PRI * HTTP/2.0\r\n", 400, ""},
	{"\x16\x03\x01", 400, ""},
	{"GET /" + strings.Repeat("a", longestLine), 414, ""},
	{"GET / HTTP/1.1\r\n" + strings.Repeat("A: b\r\n", longestRequest/6), 431, ""},
	{strings.Repeat("\n", longestRequest+1), 431, ""},
}

func TestRequestsAreJudged(t *testing.T) {
	for _, c := range requests {
		var r request
		if status := r.feed([]byte(c.text)); status != c.status || status == StatusOK && r.path() != c.path {
			t.Errorf("%.50q: got %d for %q, want %d for %q", c.text, status, r.path(), c.status, c.path)
		}
	}
}

func FuzzRequest(f *testing.F) {
	for _, c := range requests {
		f.Add([]byte(c.text), uint8(0))
	}
	f.Fuzz(func(t *testing.T, data []byte, step uint8) {
		var whole, pieces request
		status, piecewise := whole.feed(data), Status(0)
		for rest := data; piecewise == 0 && len(rest) > 0; {
			n := min(int(step)+1, len(rest))
			piecewise, rest = pieces.feed(rest[:n]), rest[n:]
		}
		if status != piecewise || !reflect.DeepEqual(whole, pieces) {
			t.Fatalf("got %d at once, but %d in pieces", status, piecewise)
		}
		if status == 0 && len(data) > longestRequest {
			t.Fatalf("still reading after %d bytes", len(data))
		}
		if theirs, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(data))); err == nil && status == StatusOK {
			path := whole.path()
			if whole.wantsBody() != (theirs.Method == http.MethodGet) || !strings.Contains(path, "%") && path != theirs.URL.Path {
				t.Fatalf("read %q, but net/http reads %s %q", path, theirs.Method, theirs.URL.Path)
			}
		}
		if status != 0 {
			refused := refusal(status)
			reply, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(append(refused.head(), refused.Body...))), nil)
			if err != nil {
				t.Fatal(err)
			}
			if body, err := io.ReadAll(reply.Body); err != nil || reply.StatusCode != int(status) || len(body) < 2 {
				t.Fatalf("status %d came out as %s, %q, %v", status, reply.Status, body, err)
			}
		}
	})
}
