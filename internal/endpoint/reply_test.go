package endpoint

import (
	"fmt"
	"strings"
	"testing"
)

var wholeReplies = []string{
	"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nbody",
	"HTTP/1.1 200 OK\r\ncontent-length:0\r\nSet-Cookie: " + strings.Repeat("x", 3*lineLimit) + "\r\n\r\n",
	"HTTP/1.1 103 Early Hints\r\nHTTP/1.1: 500\r\nContent-Length: 9\r\n\r\nHTTP/1.0 204\n\n",
	"HTTP/1.1 503 No\r\nTransfer-Encoding: Chunked\r\nContent-Length: 1\r\n\r\nA;x=y\r\n\r\n0\r\n\r\n789\r\n1\r\nx\r\n0\r\nA: b\r\n\r\n",
	"HTTP/1.1 304 Not Modified\r\nContent-Length: 100\r\n\r\n",
	"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n" + strings.Repeat("x", bodyLimit),
}

func TestReplyIsWholeAtItsLastByteAndNotBefore(t *testing.T) {
	for _, text := range wholeReplies {
		var r reply
		for i := range len(text) {
			if err := r.take([]byte{text[i]}); err != nil || r.whole() != (i == len(text)-1) {
				t.Fatalf("%.200q: whole is %v after %d bytes; %v", text, r.whole(), i+1, err)
			}
		}
	}
}

func FuzzReply(f *testing.F) {
	for _, text := range wholeReplies {
		f.Add([]byte(text[:20]), []byte(text[20:]))
	}
	outcome := func(pieces ...[]byte) string {
		var r reply
		for _, piece := range pieces {
			if err := r.take(piece); err != nil {
				return err.Error()
			}
		}
		return fmt.Sprint(r.status, r.whole(), r.redirects(), r.location, len(r.line) <= lineLimit)
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		if apart, joined := outcome(first, second), outcome(append(first[:len(first):len(first)], second...)); apart != joined {
			t.Errorf("in two pieces: %s; in one: %s", apart, joined)
		}
	})
}
