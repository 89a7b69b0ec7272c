package httpd

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const (
	patience  = 30 * time.Second
	largeSize = 1 << 20
)

// site has a small page, and a large one that is all one letter, which a test may change.
type site struct{ letter atomic.Int32 }

func (s *site) handle(path string) Reply {
	switch path {
	case "/small":
		return Reply{Status: StatusUnavailable, Body: []byte("unhealthy\n")}
	case "/large":
		return Reply{Status: StatusOK, ContentType: "text/large", Body: bytes.Repeat([]byte{'a' + byte(s.letter.Load())}, largeSize)}
	}
	return Reply{Status: StatusNotFound}
}

func listen(t *testing.T) (*Server, string) {
	t.Helper()
	server, err := Listen(Address{host: netip.MustParseAddr("127.0.0.1")})
	if err != nil {
		t.Fatal(err)
	}
	// No test may pass because the clients that crowd it have run out of time.
	server.lifetime = time.Hour
	bound, _ := unix.Getsockname(server.listener)
	return server, fmt.Sprint("127.0.0.1:", bound.(*unix.SockaddrInet4).Port)
}

func serve(t *testing.T) (*site, string) {
	server, address := listen(t)
	pages := new(site)
	go server.Serve(pages.handle)
	return pages, address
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
	reply, err := http.ReadResponse(bufio.NewReader(dial(t, address, "GET /large HTTP/1.1\r\n\r\n")), nil)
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
	if reply, body := ask(t, "GET", "http://"+address+"/small", nil); reply.StatusCode != 503 || body != "unhealthy\n" {
		t.Fatalf("got %s, %q", reply.Status, body)
	}
}

func TestNetHTTPUnderstandsTheReplies(t *testing.T) {
	_, address := serve(t)
	for _, c := range []struct {
		method, path string
		status       int
		body, header string
	}{
		{"GET", "/small?full=true", 503, "unhealthy\n", "Content-Type: text/plain; charset=utf-8"},
		{"GET", "/large", 200, strings.Repeat("a", largeSize), "Content-Type: text/large"},
		{"HEAD", "/small", 503, "", "Content-Length: 10"},
		{"GET", "/other", 404, "", "Content-Length: 0"},
		{"PUT", "/small", 405, "Method Not Allowed\n", "Allow: GET, HEAD"},
	} {
		reply, body := ask(t, c.method, "http://"+address+c.path, nil)
		name, value, _ := strings.Cut(c.header, ": ")
		if reply.StatusCode != c.status || body != c.body || reply.Header.Get(name) != value {
			t.Errorf("%s %s: got %s, %v, %.40q", c.method, c.path, reply.Status, reply.Header, body)
		}
	}
	if got, err := io.ReadAll(dial(t, address, "HEAD /small HTTP/1.0\r\n\r\n")); err != nil || !bytes.HasSuffix(got, []byte("\r\n\r\n")) {
		t.Errorf("a HEAD got %q, %v", got, err)
	}
}

func TestUnreadInputDoesNotResetTheReply(t *testing.T) {
	_, address := serve(t)
	surplus := strings.Repeat("x", 2*longestRequest)
	for text, want := range map[string]string{
		"GET /large HTTP/1.1\r\n\r\n" + surplus: strings.Repeat("a", largeSize),
		"POST / HTTP/1.1\r\n\r\n" + surplus:     "Method Not Allowed\n",
		"GET / HTTP/1.1\r\nA: " + surplus:       "Too Large\n",
	} {
		if got, err := io.ReadAll(dial(t, address, text)); err != nil || !strings.HasSuffix(string(got), want) {
			t.Errorf("%.20q: got %d bytes, %v", text, len(got), err)
		}
	}
}

func TestSlowReadersKeepTheBodyThatTheyBegan(t *testing.T) {
	pages, address := serve(t)
	var bodies [4]io.Reader
	for i := range bodies {
		pages.letter.Store(int32(i))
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
	if _, err := oldest.Read(make([]byte, 1)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the oldest got %v", err)
	}
	wantLarge(t, scrape, 'a')
}

func TestSlowReadersLeaveRoomForARequestInPieces(t *testing.T) {
	_, address := serve(t)
	for range mostConnections {
		beginLarge(t, address)
	}
	conn := dial(t, address, "GET /small")
	for range mostConnections {
		beginLarge(t, address)
	}
	_, _ = io.WriteString(conn, " HTTP/1.1\r\n\r\n")
	if got, err := io.ReadAll(conn); !bytes.HasSuffix(got, []byte("unhealthy\n")) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestClientsThatKeepComingBackStarveNoProbe(t *testing.T) {
	_, address := serve(t)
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

func TestConnectionHasALimitedTime(t *testing.T) {
	server, address := listen(t)
	server.lifetime = 50 * time.Millisecond
	go server.Serve(new(site).handle)
	if got, err := io.ReadAll(dial(t, address, "GET /small")); err != nil || len(got) > 0 {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestLackOfDescriptorsPausesAccepting(t *testing.T) {
	server, address := listen(t)
	conn := dial(t, address, "GET /small HTTP/1.1\r\n\r\n")
	server.poller.Wait(time.Now().Add(patience))
	var limit unix.Rlimit
	if err := errors.Join(unix.Getrlimit(unix.RLIMIT_NOFILE, &limit), unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max})); err != nil {
		t.Fatal(err)
	}
	server.accept()
	if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	if events := server.poller.Wait(time.Now()); len(events) > 0 {
		t.Error("the client that cannot be accepted still wakes the server")
	}
	go server.Serve(new(site).handle)
	if got, err := io.ReadAll(conn); !bytes.HasSuffix(got, []byte("unhealthy\n")) {
		t.Errorf("after the pause, got %q, %v", got, err)
	}
}
