//go:build scenarios

package scenarios

import (
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"initbox/e2e/internal/lab"
)

// remote is a git repository, served over HTTP.
type remote struct {
	t        *testing.T
	dir, url string
	commit   string
	// holdsNext makes the next fetch wait, until release is closed.
	holdsNext atomic.Bool
	release   chan struct{}
	// isSlow makes the ballast take workTime. A slow remote is an old one too, and speaks git's first protocol, in
	// which the helper of a killed git finishes the fetch by itself.
	isSlow atomic.Bool
}

func newRemote(t *testing.T, files map[string]string) *remote {
	r := &remote{t: t, dir: lab.Dir(t, nil), release: make(chan struct{})}
	r.push(files)
	backend := &cgi.Handler{
		Path: lab.Which(t, "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(r.dir), "GIT_HTTP_EXPORT_ALL=1"},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodPost && r.holdsNext.Swap(false) { // A GET only asks for the newest commit.
			select {
			case <-r.release:
			case <-t.Context().Done():
				return
			}
		}
		if r.isSlow.Load() {
			request.Header.Del("Git-Protocol")
			w = slowReply{w}
		}
		backend.ServeHTTP(w, request)
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	r.url = server.URL + "/" + filepath.Base(r.dir) + "/.git"
	return r
}

// push commits files.
func (r *remote) push(files map[string]string) {
	for name, content := range files {
		lab.Must(r.t, os.MkdirAll(filepath.Dir(r.dir+"/"+name), 0o755))
		lab.Must(r.t, os.WriteFile(r.dir+"/"+name, []byte(content), 0o644))
	}
	const commit = `git init -q -b main && git add . && git -c user.name=test -c user.email=test@localhost commit -qm test && git rev-parse HEAD`
	r.commit = strings.TrimSpace(lab.Run(r.t, lab.Spec{Dir: r.dir, Args: []string{"sh", "-c", commit}}).MustSucceed().Stdout)
}

// workTime is how long healthy work takes, in the scenarios where that is far above all time limits.
const workTime = 8 * time.Second

const ballastSize = 80_000

// ballast is a file that cannot be compressed.
func ballast() map[string]string {
	content := make([]byte, ballastSize)
	_, _ = rand.Read(content) // It never fails.
	return map[string]string{"ballast": string(content)}
}

// slowWriter takes workTime for the ballast.
type slowWriter struct{ io.Writer }

func (w slowWriter) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, 1000) {
		time.Sleep(workTime * time.Duration(len(piece)) / ballastSize)
		if _, err := w.Writer.Write(piece); err != nil {
			return 0, err
		}
		if flusher, isHTTP := w.Writer.(http.Flusher); isHTTP {
			flusher.Flush()
		}
	}
	return len(p), nil
}

type slowReply struct{ http.ResponseWriter }

func (r slowReply) Write(p []byte) (int, error) { return slowWriter{r.ResponseWriter}.Write(p) }

// refusing is a remote where nothing listens.
func refusing(name string) *remote {
	return &remote{url: "ssh://git@127.0.0.1:1/" + name + ".git", commit: strings.Repeat("a", 40)}
}

// serve listens on loopback until the test ends, and closes each connection when handle has returned.
func serve(t *testing.T, handle func(net.Conn)) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			go func() {
				handle(connection)
				_ = connection.Close()
			}()
		}
	}()
	return listener.Addr().String()
}

// silentHost is an ssh server that accepts connections, and never says a word.
type silentHost struct {
	address string
	// open counts the connections that their clients have not yet closed.
	open atomic.Int32
}

func newSilentHost(t *testing.T) *silentHost {
	host := new(silentHost)
	host.address = serve(t, func(connection net.Conn) {
		host.open.Add(1)
		defer host.open.Add(-1)
		_, _ = io.Copy(io.Discard, connection) // However it ends, the client has gone.
	})
	return host
}
