package endpoint

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// serve answers one request with respond, and returns the port.
func serve(t *testing.T, address string, respond func(io.Writer, *http.Request)) int {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		if connection, err := listener.Accept(); err == nil {
			if request, err := http.ReadRequest(bufio.NewReader(connection)); err == nil {
				respond(connection, request)
			}
			_ = connection.Close()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func mustParse(t *testing.T, s string) Target {
	t.Helper()
	target, err := Parse(s)
	if err != nil {
		t.Fatal(err)
	}
	return target
}

func ask(client *Client) Result {
	client.Start()
	return client.Wait()[0]
}

func get(t *testing.T, s string) Result {
	return ask(NewClient([]Target{mustParse(t, s)}, InHosts, time.Minute))
}

func TestRequest(t *testing.T) {
	requests := make(chan *http.Request, 1)
	port := serve(t, "127.0.0.1:0", func(w io.Writer, r *http.Request) {
		requests <- r
		_, _ = io.WriteString(w, "HTTP/1.0 204\n\n")
	})
	result := get(t, fmt.Sprintf("http://user:pass@LOCALHOST:%d/a b?full=true#part", port))
	r := <-requests
	if user, password, _ := r.BasicAuth(); result.Status != 204 || r.RequestURI != "/a%20b?full=true" || user != "user" || password != "pass" {
		t.Errorf("%+v for %+v", result, r)
	}
}

func TestNameIsLookedUpAgainAfterAFailureAndEachAddressIsTried(t *testing.T) {
	port := serve(t, "127.0.0.2:0", func(w io.Writer, _ *http.Request) { _, _ = io.WriteString(w, "HTTP/1.1 200 OK\r\n\r\n") })
	var known []netip.Addr
	client := NewClient([]Target{mustParse(t, fmt.Sprint("http://db:", port))}, func(string) ([]netip.Addr, error) { return known, nil }, time.Minute)
	for i, want := range []string{"db has no address", "connection refused", "<nil>"} {
		if got := fmt.Sprint(ask(client).Failure()); got != want {
			t.Errorf("with %v: %s, want %s", known, got, want)
		}
		known = append(known, netip.AddrFrom4([4]byte{127, 0, 0, byte(3 - i)}))
	}
}

func TestRepliesThatNeverEndOrAreNoHTTP(t *testing.T) {
	for _, c := range []struct{ start, repeated, want string }{
		{"HTTP/1.1 200 OK\r\n\r\n", "body", "200 <nil>"},
		{"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", "4\r\nbody\r\n", "200 <nil>"},
		{"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nbody", "", "0 the connection was closed in the middle of the answer"},
		{"", "HTTP/1.1 100 Continue\r\n\r\n", "0 the answer is not HTTP"},
		{"HTTP/1.1 200 ", "x", "0 the answer is not HTTP"},
		{"SSH-2.0-OpenSSH\r\n", "", "0 the answer is not HTTP"},
		{"", "", "0 the connection was closed without an answer"},
	} {
		port := serve(t, "127.0.0.1:0", func(w io.Writer, _ *http.Request) {
			for _, err := io.WriteString(w, c.start); err == nil && c.repeated != ""; {
				_, err = io.WriteString(w, strings.Repeat(c.repeated, 1000))
			}
		})
		if result := get(t, fmt.Sprint("http://:", port)); fmt.Sprint(result.Status, " ", result.Err) != c.want {
			t.Errorf("%q: %+v", c.start+c.repeated, result)
		}
	}
}

// redirector answers /STATUS?to=LOCATION so, and /hops/N with a chain of N redirects.
func redirector(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		location := r.URL.Query().Get("to")
		if left, err := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/hops/")); err == nil && left > 0 {
			status, location = http.StatusFound, strconv.Itoa(left-1)
		}
		if location != "" {
			w.Header().Set("Location", location)
		}
		w.WriteHeader(max(status, http.StatusOK))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestRedirectsAreFollowedAsByKubelet(t *testing.T) {
	server, otherPort := redirector(t), redirector(t)
	for path, want := range map[string]string{
		"/301?to=/503": "redirected to " + server + "/503: status 503 (need 200 to 399)",
		"/302?to=200":  "<nil>",
		"/303?to=500":  "status 500",
		"/307?to=500":  "status 500",
		"/308?to=500":  "status 500",
		"/300?to=500":  "<nil>",
		"/302":         "<nil>",
		"/hops/9":      "<nil>",
		"/hops/10":     "stopped after 10 redirects",

		"/302?to=" + otherPort + "/404":                                            "status 404",
		"/302?to=" + strings.Replace(server, "127.0.0.1", "localhost", 1) + "/500": "<nil>",
		"/302?to=https://127.0.0.1:1/":                                             "<nil>",
		"/302?to=ftp://127.0.0.1/":                                                 "not an HTTP URL",
		"/302?to=/%25zz":                                                           "not an HTTP URL",
	} {
		client := NewClient([]Target{mustParse(t, server+path)}, InHosts, time.Minute)
		for _, round := range []string{"first", "second"} {
			if got := fmt.Sprint(ask(client).Failure()); !strings.Contains(got, want) {
				t.Errorf("%s, %s round: %s, want %s", path, round, got, want)
			}
		}
	}
}

func TestTimeThatTheCallerTakesIsNotTheServers(t *testing.T) {
	answer, answered := make(chan struct{}), make(chan struct{})
	last := redirector(t)
	port := serve(t, "127.0.0.1:0", func(w io.Writer, _ *http.Request) {
		<-answer
		_, _ = fmt.Fprintf(w, "HTTP/1.1 302 Found\r\nContent-Length: 0\r\nLocation: %s/hops/5\r\n\r\n", last)
		close(answered)
	})
	client := NewClient([]Target{mustParse(t, fmt.Sprint("http://127.0.0.1:", port))}, InHosts, time.Minute)
	client.Start()
	close(answer)
	<-answered
	client.started = client.started.Add(-time.Hour)
	if result := client.Wait()[0]; result.Status != 200 {
		t.Errorf("%+v", result)
	}
}

func TestUnixSocketWithAFullQueueIsAskedUntilTheTimeIsUp(t *testing.T) {
	path := t.TempDir() + "/s"
	listener, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err := errors.Join(err, unix.Bind(listener, &unix.SockaddrUnix{Name: path}), unix.Listen(listener, 0)); err != nil {
		t.Fatal(err)
	}
	defer unix.Close(listener)
	for _, want := range []string{"<nil>", "no answer within 30ms"} {
		if got := fmt.Sprint(Try(mustParse(t, path), InHosts, 30*time.Millisecond)); got != want {
			t.Errorf("%s, want %s", got, want)
		}
	}
	client := NewClient([]Target{mustParse(t, path)}, InHosts, time.Minute)
	client.Start()
	if accepted, _, err := unix.Accept(listener); err == nil {
		defer unix.Close(accepted)
	}
	if err := client.Wait()[0].Failure(); err != nil {
		t.Error(err)
	}
}

func TestAddresses(t *testing.T) {
	t.Chdir("/")
	for typed, want := range map[string]string{
		"6379": "localhost:6379", ":6379": "localhost:6379", "db:5432": "db:5432", "tcp://db:5432": "db:5432", "[::1]:80": "[::1]:80",
		"unix:80": "unix:80", "/run/a:b": "/run/a:b", "unix:///run/a": "/run/a", "unix:a": "/a", "./a": "/a", "run/a": "/run/a", "@a": "@a",
	} {
		if got := mustParse(t, typed).Name; got != want {
			t.Errorf("%q is %q, want %q", typed, got, want)
		}
	}
	for _, typed := range []string{"", "db", "db:", "db:0", "db:99999", "db:80/path", "u:p@db:80", "http://db:80", "udp://db:53", "unix:", "a.sock", strings.Repeat("/a", 54)} {
		if _, err := ParseAddress(typed); err == nil {
			t.Errorf("%q was accepted", typed)
		}
	}
}

func TestBadURLs(t *testing.T) {
	for _, url := range []string{"https://localhost", "ftp://localhost", "http://", "/healthz", "localhost:0", "localhost:99999", "http://localhost/\r\nX: y", "http://localhost/?a b"} {
		if _, err := ParseURL(url); err == nil {
			t.Errorf("%q was accepted", url)
		}
	}
}
