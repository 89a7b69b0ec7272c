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
	"sync"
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
			_ = listener.Close()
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

func newClient() *Client { return &Client{Timeout: time.Minute, Lookup: InHosts} }

func get(t *testing.T, s string) Result { return newClient().Ask(mustParse(t, s))[0] }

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

func TestNameIsLookedUpEachTimeAndEachAddressIsTried(t *testing.T) {
	port := serve(t, "127.0.0.2:0", func(w io.Writer, _ *http.Request) { _, _ = io.WriteString(w, "HTTP/1.1 200 OK\r\n\r\n") })
	var known []netip.Addr
	client := Client{Timeout: time.Minute, Lookup: func(string) ([]netip.Addr, error) { return known, nil }}
	for i, want := range []string{"db has no address", "connection refused", "<nil>"} {
		if got := fmt.Sprint(client.Ask(mustParse(t, fmt.Sprint("http://db:", port)))[0].Failure()); got != want {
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
		{"", "HTTP/1.1 100 Continue\r\n\r\n", "0 the answer's headers have over 64 KiB"},
		{"HTTP/1.1 200 ", "x", "0 the answer's headers have over 64 KiB"},
		{"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.0 204\n\n", "", "204 <nil>"},
		{"HTTP/1.1 200 OK\r\nA: b\r\n", "", "0 the connection was closed in the middle of the answer"},
		{"Hello\n", "", "0 the answer is not HTTP"},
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
		"/302?to=https://127.0.0.1:1/":                                             "connection refused",
		"/302?to=" + strings.Replace(server, "http", "https", 1):                   "does not speak TLS",
		"/302?to=ftp://127.0.0.1/":                                                 "not an HTTP URL",
		"/302?to=/%25zz":                                                           "not an HTTP URL",
	} {
		if got := fmt.Sprint(get(t, server+path).Failure()); !strings.Contains(got, want) {
			t.Errorf("%s: %s, want %s", path, got, want)
		}
	}
}

func TestTargetsAreAskedAtOnce(t *testing.T) {
	var arrived sync.WaitGroup
	arrived.Add(3)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		arrived.Done()
		arrived.Wait()
	}))
	defer server.Close()
	target := mustParse(t, server.URL)
	for _, result := range newClient().Ask(target, target, target) {
		if result.Status != http.StatusOK {
			t.Errorf("%+v", result)
		}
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
		client := Client{Timeout: 30 * time.Millisecond}
		if got := fmt.Sprint(client.Ask(mustParse(t, path))[0].Failure()); got != want {
			t.Errorf("%s, want %s", got, want)
		}
	}
	time.AfterFunc(30*time.Millisecond, func() {
		if accepted, _, err := unix.Accept(listener); err == nil {
			unix.Close(accepted)
		}
	})
	if err := get(t, path).Failure(); err != nil {
		t.Error(err)
	}
}

func TestHostHeaderFollowsOnlyARelativeRedirect(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		w.WriteHeader(http.StatusTeapot) // Only an answer that fails is quoted.
		_, _ = fmt.Fprint(w, r.Host, " ", r.Header["X-Token"], " ", r.Referer())
	}))
	defer server.Close()
	client := newClient()
	client.Header = http.Header{"Host": {"app.test"}, "X-Token": {"a", "b"}}
	for to, host := range map[string]string{"": "app.test", "/": "app.test", server.URL: server.Listener.Addr().String()} {
		if got := client.Ask(mustParse(t, server.URL+"?to="+to))[0].Quote; got != host+" [a b]" {
			t.Errorf("after %q the server saw %q", to, got)
		}
	}
}

func TestRedirectToTheNameInTheHostHeaderIsFollowedIfItsPortIsOpen(t *testing.T) {
	server := redirector(t)
	client := newClient()
	client.Header = http.Header{"Host": {"App.test:8080"}}
	for to, want := range map[string]string{
		strings.Replace(server, "127.0.0.1", "app.test", 1) + "/503": "503 false", "https://app.test:1/": "302 true", "http://other.test/": "302 true",
	} {
		if result := client.Ask(mustParse(t, server+"/302?to="+to))[0]; fmt.Sprint(result.Status, result.LeftHost) != want {
			t.Errorf("%s: %+v", to, result)
		}
	}
}

func TestPortThatWasOpenBehindARedirectIsNoProxys(t *testing.T) {
	port := serve(t, "127.0.0.1:0", func(w io.Writer, _ *http.Request) { _, _ = io.WriteString(w, "HTTP/1.0 200 OK\r\n\r\n") })
	client := newClient()
	client.Header = http.Header{"Host": {"app.test"}}
	target := mustParse(t, fmt.Sprint(redirector(t), "/302?to=http://app.test:", port))
	for _, want := range []string{"<nil>", "connection refused"} {
		if got := fmt.Sprint(client.Ask(target)[0].Err); got != want {
			t.Errorf("%s, want %s", got, want)
		}
	}
}

func TestNameOfAURLHoldsNoVariable(t *testing.T) {
	variables := map[string]string{"URL": "http://db/hunter2", "T": "hunter#3", "PORT": "8080"}
	for expanded, want := range map[string]string{
		"http://db/hunter2": "${URL} (db:80)", "http://db:81/hunter#3": "http://db:81/${T}", "http://db:8080/a": "http://db:${PORT}/a (db:8080)", "http://u:p@db/": "http://u:xxxxx@db/",
	} {
		if got := mustParse(t, expanded).Hiding(variables).Name; got != want {
			t.Errorf("%s is called %s, want %s", expanded, got, want)
		}
	}
}

func TestQuoteHoldsNoCredential(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = fmt.Fprint(w, r.Header["Authorization"], r.Header["X-Token"])
	}))
	defer server.Close()
	client := newClient()
	client.Header = http.Header{"X-Token": {"sid=hunter234; a=b"}}
	if got := client.Ask(mustParse(t, "http://user:hunter2@"+server.Listener.Addr().String()))[0].Quote; got != "[Basic ...] [...; a=b]" {
		t.Error(got)
	}
}

func TestMessagesHoldNoSecret(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/") {
			http.Redirect(w, r, r.URL.EscapedPath()+"/?"+r.URL.RawQuery, http.StatusFound)
			return
		}
		http.Error(w, "no "+r.URL.Path+"\n at "+r.RequestURI, http.StatusNotFound)
	}))
	defer server.Close()
	target := mustParse(t, server.URL+"/hunter 2?key=hunter3").Hiding(map[string]string{"TOKEN": "hunter 2", "START": "hunt", "N": "1"})
	result := newClient().Ask(target)[0]
	want := fmt.Sprintf(`%[1]s/${TOKEN}?key=... redirected to %[1]s/${TOKEN}/?key=...: status 404 (need 200 to 399): "no /${TOKEN}/ at /${TOKEN}/?key=..."`, server.URL)
	if got := fmt.Sprint(result.Name, " ", result.Failure()); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	whole := server.URL + "/hook/hunter2"
	if got := newClient().Ask(mustParse(t, whole).Hiding(map[string]string{"URL": whole}))[0].Failure(); strings.Contains(got.Error(), "hunter2") {
		t.Error(got)
	}
}

func TestHeaders(t *testing.T) {
	for line, want := range map[string]string{"host:a:80": "Host=a:80", " x-a : b, c\r\n": "X-A=b, c", "A: é\tb": "A=é\tb"} {
		if name, value, err := ParseHeader(line); err != nil || name+"="+value != want {
			t.Errorf("%q: %q, %q, %v", line, name, value, err)
		}
	}
	for _, line := range []string{"", "A", "A=b", ": b", "A b: c", "A:", "A: b\r\nC: d", "A: \x00", "Host: http://a", "Host: bü.test", "Content-Length: 1", "'A: b'x\x7f"} {
		if _, _, err := ParseHeader(line); err == nil {
			t.Errorf("%q was accepted", line)
		}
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
	for _, url := range []string{"ftp://localhost", "http://", "/healthz", "localhost:0", "localhost:99999", "http://localhost/\r\nX: y", "http://localhost/?a b"} {
		if _, err := ParseURL(url); err == nil {
			t.Errorf("%q was accepted", url)
		}
	}
}
