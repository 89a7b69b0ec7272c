package httpget

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// serve answers one request on address with respond, and returns the port.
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

func get(t *testing.T, url string) Result {
	target, err := Parse(url)
	if err != nil {
		t.Fatal(err)
	}
	return ask(target)
}

func ask(target Target) Result {
	client := NewClient([]Target{target}, time.Minute)
	client.Start()
	return client.Wait()[0]
}

func TestRequest(t *testing.T) {
	requests := make(chan *http.Request, 1)
	port := serve(t, "127.0.0.1:0", func(w io.Writer, r *http.Request) {
		requests <- r
		_, _ = io.WriteString(w, "HTTP/1.0 204\n")
	})
	result := get(t, fmt.Sprintf("user:pass@LOCALHOST:%d/a b?full=true#part", port))
	r := <-requests
	if user, password, _ := r.BasicAuth(); result.Status != 204 || r.RequestURI != "/a%20b?full=true" || user != "user" || password != "pass" {
		t.Errorf("%+v for %+v", result, r)
	}
}

func TestNextAddressIsTried(t *testing.T) {
	port := serve(t, "127.0.0.2:0", func(w io.Writer, _ *http.Request) { _, _ = io.WriteString(w, "HTTP/1.1 200 OK\r\n") })
	refusing, _ := Parse("127.0.0.1:1")
	target, _ := Parse(fmt.Sprint("127.0.0.2:", port))
	target.addresses = append(refusing.addresses, target.addresses...)
	if result := ask(target); result.Status != 200 || result.Err != nil {
		t.Errorf("%+v", result)
	}
}

func TestRepliesThatNeverEndOrAreNoHTTP(t *testing.T) {
	for _, c := range []struct{ start, repeated, want string }{
		{"HTTP/1.1 200 OK\r\n\r\n", "body", "200 <nil>"},
		{"", "HTTP/1.1 100 Continue\r\n\r\n", "0 the answer is not HTTP"},
		{"HTTP/1.1 200 ", "x", "0 the answer is not HTTP"},
		{"SSH-2.0-OpenSSH\r\n", "", "0 the answer is not HTTP"},
		{"", "", "0 the connection was closed without an answer"},
	} {
		port := serve(t, "127.0.0.1:0", func(w io.Writer, _ *http.Request) {
			for _, err := io.WriteString(w, c.start); err == nil && c.repeated != ""; {
				_, err = io.WriteString(w, c.repeated)
			}
		})
		if result := get(t, fmt.Sprint(":", port)); fmt.Sprint(result.Status, " ", result.Err) != c.want {
			t.Errorf("%q: %+v", c.start+c.repeated, result)
		}
	}
}

func TestBadURLs(t *testing.T) {
	for _, url := range []string{"https://localhost", "ftp://localhost", "http://", "/healthz", "localhost:0", "localhost:99999", "http://localhost/\r\nX: y", "http://localhost/?a b"} {
		if _, err := Parse(url); err == nil {
			t.Errorf("%q was accepted", url)
		}
	}
}

func TestStatusIsKnownAtTheEndOfItsLineAndNotBefore(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		want := 200 + random.IntN(400)
		head := strings.Repeat("HTTP/1.1 103 Early Hints\r\nHTTP/1.1: 500\r\n\r\n", random.IntN(3)) + fmt.Sprintf("HTTP/1.1 %d Words\r\n", want)
		cut := random.IntN(len(head))
		early, earlyErr := parseStatus([]byte(head[:cut]))
		if got, err := parseStatus([]byte(head + "Header: x")); got != want || err != nil || early != 0 || earlyErr != nil {
			t.Fatalf("%q: %d, %v; cut at %d: %d, %v", head, got, err, cut, early, earlyErr)
		}
	}
}

func FuzzReply(f *testing.F) {
	f.Add([]byte("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\n"), []byte("more"))
	f.Fuzz(func(t *testing.T, reply, more []byte) {
		status, err := parseStatus(reply)
		later, laterErr := parseStatus(append(reply[:len(reply):len(reply)], more...))
		if decided := status != 0 || err != nil; decided && (later != status || laterErr != err) || status != 0 && (status < 101 || status > 999) {
			t.Errorf("%d, %v; with more: %d, %v", status, err, later, laterErr)
		}
	})
}
