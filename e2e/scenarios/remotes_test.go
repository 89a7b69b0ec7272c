//go:build scenarios

package scenarios

import (
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"initbox/e2e/lab"
)

// remote is a git repository with one commit, served over HTTP.
type remote struct {
	url, commit string
	// holdsNext makes the next request wait, until release is closed or its client has gone.
	holdsNext atomic.Bool
	release   chan struct{}
}

func newRemote(t *testing.T, files map[string]string) *remote {
	dir, git := lab.Dir(t, files), lab.Which(t, "git")
	const commit = `git init -q -b main && git add . && git -c user.name=test -c user.email=test@localhost commit -qm test && git rev-parse HEAD`
	r := &remote{release: make(chan struct{})}
	r.commit = strings.TrimSpace(lab.Run(t, lab.Spec{Dir: dir, Args: []string{"sh", "-c", commit}}).MustSucceed().Stdout)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(dir), "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.holdsNext.Swap(false) {
			select {
			case <-r.release:
			case <-request.Context().Done():
				return
			}
		}
		backend.ServeHTTP(w, request)
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	r.url = server.URL + "/" + filepath.Base(dir) + "/.git"
	return r
}

// refusing is a remote where nothing listens.
func refusing(name string) *remote {
	return &remote{url: "ssh://git@127.0.0.1:1/" + name + ".git", commit: strings.Repeat("a", 40)}
}

// silentHost is an ssh server that accepts connections, and never says a word.
type silentHost struct {
	address string
	// open counts the connections that their clients have not yet closed.
	open atomic.Int32
}

func newSilentHost(t *testing.T) *silentHost {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	host := &silentHost{address: listener.Addr().String()}
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			host.open.Add(1)
			go func() {
				_, _ = io.Copy(io.Discard, connection) // However it ends, the client has gone.
				_ = connection.Close()
				host.open.Add(-1)
			}()
		}
	}()
	return host
}
