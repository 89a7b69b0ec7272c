package server

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const (
	patience  = 30 * time.Second
	largeSize = 1 << 20
)

// large is a page of metrics that is all one letter.
func large(letter byte) []byte { return bytes.Repeat([]byte{letter}, largeSize) }

func serve(t *testing.T) (*Server, string) {
	return serveFor(t, time.Hour) // No test may pass because the clients that crowd it have run out of time.
}

func serveFor(t *testing.T, lifetime time.Duration) (*Server, string) {
	l, err := listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	pages := new(Server)
	pages.Publish(false, "unhealthy", large('a'))
	web := newHTTPServer(pages)
	web.ReadTimeout, web.WriteTimeout = lifetime, lifetime
	go func() { _ = web.Serve(l) }()
	t.Cleanup(func() { _ = web.Close() })
	return pages, l.Addr().String()
}

func dial(t *testing.T, address, text string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	if _, err := io.WriteString(conn, text); err != nil {
		t.Fatal(err)
	}
	return conn
}

// beginLarge returns the large page's body, of which little has been sent.
func beginLarge(t *testing.T, address string) io.Reader {
	t.Helper()
	reply, err := http.ReadResponse(bufio.NewReader(dial(t, address, "GET /metrics HTTP/1.0\r\n\r\n")), nil)
	if err != nil {
		t.Fatal(err)
	}
	return reply.Body
}

func wantLarge(t *testing.T, body io.Reader, letter byte) {
	t.Helper()
	if got, err := io.ReadAll(body); err != nil || bytes.Count(got, []byte{letter}) != largeSize {
		t.Errorf("got %d bytes, %d of them %c, and %v", len(got), bytes.Count(got, []byte{letter}), letter, err)
	}
}

func wantVerdict(t *testing.T, conn net.Conn) {
	t.Helper()
	if got, err := io.ReadAll(conn); err != nil || !bytes.HasSuffix(got, []byte("unhealthy\n")) {
		t.Fatalf("got %q, %v", got, err)
	}
}

func ask(t *testing.T, method, url string, body io.Reader) (*http.Response, string) {
	t.Helper()
	request, _ := http.NewRequest(method, url, body)
	reply, err := (&http.Client{Timeout: patience}).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = reply.Body.Close() }()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		t.Fatal(err)
	}
	return reply, string(text)
}

func probe(t *testing.T, address string) {
	t.Helper()
	if reply, body := ask(t, "GET", "http://"+address+"/healthz", nil); reply.StatusCode != 503 || body != "unhealthy\n" {
		t.Fatalf("got %s, %q", reply.Status, body)
	}
}

// heldUp is for BeginCheck. It delays each answer of /healthz, as a busy machine can.
func heldUp() string {
	time.Sleep(10 * time.Millisecond)
	return ""
}

func TestPages(t *testing.T) {
	_, address := serve(t)
	for _, c := range []struct {
		method, path string
		status       int
		body, header string
	}{
		{"GET", "/healthz?full=true", 503, "unhealthy\n", "Content-Type: text/plain; charset=utf-8"},
		{"GET", "/metrics", 200, strings.Repeat("a", largeSize), "Content-Type: text/plain; version=0.0.4; charset=utf-8"},
		{"HEAD", "/healthz", 503, "", "Content-Length: 10"},
		{"GET", "/other", 404, "initbox serves /healthz and /metrics\n", "X-Content-Type-Options: nosniff"},
		{"PUT", "/healthz", 405, "initbox answers GET and HEAD\n", "Allow: GET, HEAD"},
	} {
		reply, body := ask(t, c.method, "http://"+address+c.path, nil)
		name, value, _ := strings.Cut(c.header, ": ")
		if reply.StatusCode != c.status || body != c.body || reply.Header.Get(name) != value {
			t.Errorf("%s %s: got %s, %v, %.40q", c.method, c.path, reply.Status, reply.Header, body)
		}
	}
	if got, err := io.ReadAll(dial(t, address, "HEAD /healthz HTTP/1.0\r\n\r\n")); err != nil || !bytes.HasSuffix(got, []byte("\r\n\r\n")) {
		t.Errorf("a HEAD got %q, %v", got, err)
	}
}

func TestStuckCheckOverridesTheLastVerdictUntilItEnds(t *testing.T) {
	pages, address := serve(t)
	want := func(status int, verdict string) {
		t.Helper()
		if reply, body := ask(t, "GET", "http://"+address+"/healthz", nil); reply.StatusCode != status || body != verdict+"\n" {
			t.Errorf("got %s, %q; want %q", reply.Status, body, verdict)
		}
	}
	pages.Publish(true, "healthy", nil)
	pages.BeginCheck(func() string { return "" })
	want(http.StatusOK, "healthy")
	pages.BeginCheck(func() string { return "stuck" })
	want(http.StatusServiceUnavailable, "stuck")
	pages.Publish(true, "healthy again", nil)
	want(http.StatusOK, "healthy again")
	wantLarge(t, beginLarge(t, address), 'a')
}

func TestSlowReadersKeepTheBodyThatTheyBegan(t *testing.T) {
	pages, address := serve(t)
	var bodies [4]io.Reader
	for i := range bodies {
		pages.Publish(true, "", large('a'+byte(i)))
		bodies[i] = beginLarge(t, address)
	}
	for i, body := range bodies {
		wantLarge(t, body, 'a'+byte(i))
	}
}

func TestOldestGivesWayButNotAScrape(t *testing.T) {
	_, address := serve(t)
	scrape, oldest := beginLarge(t, address), dial(t, address, "G")
	for range 2 * mostConnections {
		dial(t, address, "G")
	}
	if _, err := io.ReadAll(oldest); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the oldest got %v", err)
	}
	wantLarge(t, scrape, 'a')
}

func TestSlowReadersLeaveRoomForARequestInPieces(t *testing.T) {
	_, address := serve(t)
	for range mostConnections {
		beginLarge(t, address)
	}
	conn := dial(t, address, "GET /healthz")
	for range mostConnections {
		beginLarge(t, address)
	}
	_, _ = io.WriteString(conn, " HTTP/1.0\r\n\r\n")
	wantVerdict(t, conn)
}

func TestClientsThatKeepComingBackStarveNoProbe(t *testing.T) {
	pages, address := serve(t)
	pages.BeginCheck(heldUp)
	var crowd sync.WaitGroup
	defer crowd.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for i := range 300 {
		crowd.Go(func() {
			for ctx.Err() == nil {
				if conn, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
					stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
					_, _ = io.WriteString(conn, []string{"", "GET /sm", "GET / HTTP/1.1\r\nA"}[i%3])
					_, _ = io.Copy(io.Discard, conn)
					stop()
					_ = conn.Close()
				}
			}
		})
	}
	for range 20 {
		probe(t, address)
	}
}

func TestBurstOfProbesIsAnsweredAndCutsNoScrape(t *testing.T) {
	pages, address := serve(t)
	scrape := beginLarge(t, address)
	pages.BeginCheck(heldUp)
	var probes []net.Conn
	for range 2 * mostConnections {
		probes = append(probes, dial(t, address, "GET /healthz HTTP/1.0\r\n\r\n"))
	}
	for _, conn := range probes {
		wantVerdict(t, conn)
	}
	wantLarge(t, scrape, 'a')
}

func TestRequestInPiecesIsSafeOnceItIsWhole(t *testing.T) {
	pages, address := serve(t)
	conn := dial(t, address, "GET /healthz")
	for range mostConnections - 1 { // Meanwhile the server reads the first piece, and waits for more.
		beginLarge(t, address)
	}
	answering, crowded := make(chan struct{}), make(chan struct{})
	pages.BeginCheck(func() string {
		close(answering)
		<-crowded
		return heldUp()
	})
	_, _ = io.WriteString(conn, " HTTP/1.0\r\n\r\n")
	<-answering
	dial(t, address, "G")
	close(crowded)
	wantVerdict(t, conn)
}

func TestBodyThatNeverComesKeepsNoProbeOut(t *testing.T) {
	for _, header := range []string{
		"Content-Length: 10", "Transfer-Encoding: chunked",
		"Content-Length: 10\r\nExpect: 100-continue", "Content-Length: 10\r\nExpect: more",
	} {
		_, address := serve(t)
		for range 2 * mostConnections {
			dial(t, address, "POST /healthz HTTP/1.1\r\nHost: a\r\n"+header+"\r\n\r\n")
		}
		probe(t, address)
	}
}

// A socket that is closed with unread input sends a reset, which can cut the answer.
func TestRequestWithABodyIsNotReset(t *testing.T) {
	_, address := serve(t)
	wantVerdict(t, dial(t, address, "GET /healthz HTTP/1.1\r\nHost: a\r\nContent-Length: 6000\r\n\r\n"+strings.Repeat("b", 6000)))
}

func TestConnectionHasALimitedTime(t *testing.T) {
	_, address := serveFor(t, 50*time.Millisecond)
	if _, err := io.ReadAll(dial(t, address, "GET /healthz")); err != nil {
		t.Error(err)
	}
}

func TestLackOfDescriptorsOnlyPausesAccepting(t *testing.T) {
	l, err := listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = l.Close() }()
	dial(t, l.Addr().String(), "GET")
	var limit unix.Rlimit
	if err := errors.Join(unix.Getrlimit(unix.RLIMIT_NOFILE, &limit), unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max})); err != nil {
		t.Fatal(err)
	}
	time.AfterFunc(50*time.Millisecond, func() { _ = unix.Setrlimit(unix.RLIMIT_NOFILE, &limit) })
	conn, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	_ = conn.Close()
}
