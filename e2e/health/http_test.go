package health_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

// serving starts a server for the length of a test. newServer is httptest.NewServer or httptest.NewTLSServer.
func serving(t *testing.T, newServer func(http.Handler) *httptest.Server, handle http.HandlerFunc) *httptest.Server {
	server := newServer(handle)
	t.Cleanup(server.Close)
	return server
}

func probe(t *testing.T, args ...string) lab.Result {
	t.Helper()
	return Run(t, Argv("initbox health --http-timeout "+Forever, args...))
}

func TestDeadApplicationBehindARedirectToHTTPSIsUnhealthy(t *testing.T) {
	t.Parallel()
	secure := serving(t, httptest.NewTLSServer, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/dead" {
			http.Error(w, "no\ndatabase \x1b[2J\xff"+strings.Repeat("!", 5000), http.StatusInternalServerError)
		}
	})
	plain := serving(t, httptest.NewServer, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, secure.URL+r.URL.Path, http.StatusMovedPermanently)
	})
	for _, server := range []string{plain.URL, secure.URL} {
		probe(t, "--http", server+"/alive").Exits(0).Shows("1 URL answered").Never("note")
		probe(t, "--http", server+"/dead").Exits(1).Shows(`status 500 (need 200 to 399): "no database \x1b[2J`, `!!!..."; look at`).Never("\x1b")
		Run(t, Argv("initbox entrypoint --wait-for "+server+"/alive echo ran")).Exits(0).Prints("ran\n")
		Run(t, Argv("initbox entrypoint --hook-timeout 2s --wait-for "+server+"/dead echo ran")).Exits(124).Says("status 500")
	}
	probe(t, "--http", strings.Replace(plain.URL, "http", "https", 1)).Exits(1).Shows("does not speak TLS on that port; use http://")
}

func TestServerBehindAProxyGetsItsHeaders(t *testing.T) {
	t.Parallel()
	server := serving(t, httptest.NewServer, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("X-Forwarded-Proto") != "https":
			http.Redirect(w, r, "https://"+r.Host, http.StatusMovedPermanently)
		case r.Host != "app.test":
			http.Error(w, "not an allowed host", http.StatusBadRequest)
		}
	})
	const proto, host = "--http-header=X-Forwarded-Proto: https", "--http-header=host: app.test"
	probe(t, "--http", server.URL).Exits(1).Shows("redirected to https://", "--http-header 'X-Forwarded-Proto: https'")
	probe(t, "--http", server.URL, proto).Exits(1).Shows(`"not an allowed host"`)
	probe(t, "--http", server.URL, host).Exits(0).Shows("note: ", "it redirects to another host")
	probe(t, "--http", server.URL, proto, host).Exits(0).Never("note")

	byVariable := Argv("initbox health --http-timeout " + Forever + " --http " + server.URL)
	Run(t, byVariable, "INITBOX_HTTP_HEADER=X-Forwarded-Proto: https\r\nAccept: a/b, c/d\r\nHost: app.test\r\n").Exits(0).Never("note")
	Run(t, byVariable, "INITBOX_HTTP_HEADER=X-Token: hunter2, Host: app.test").Exits(1).Says("ambiguous").Never("hunter2")
}

func TestBadCheckSettingIsRefusedAndKeepsItsSecret(t *testing.T) {
	t.Parallel()
	for flag, says := range map[string]string{
		"--http-header=Authorization hunter2":   "use NAME: VALUE",
		"--http-header=A: hunter2\r\nB: c":      "control character",
		"--http-header=A: ${TWO_LINES}":         "control character",
		"--http=localhost:$PORT":                "--http: $NAME is not expanded",
		"--http=localhost:${UNSET}":             "UNSET is not set",
		"--http=localhost:${TWO_LINES}":         "not an HTTP URL",
		"--connect=${EMPTY}":                    "expands to nothing",
		"--max-zombies=${TWO_LINES}":            "--max-zombies",
		"--http-header=Host: http://hunter2.io": "give only a host",
	} {
		env := []string{"TWO_LINES=hunter2\nB: c", "EMPTY="}
		Run(t, Argv("initbox health --http localhost:1", flag), env...).Exits(1).Prints("").Says(says).Never("hunter2")
		Run(t, Argv("initbox init --watch 1 --http localhost:1", flag, "echo", "ran"), env...).Exits(125).Prints("").Says(says).Never("hunter2")
	}
	probe(t, "--http-header", "A: b").Exits(1).Says("does nothing without --http")
	Run(t, Argv("initbox health"), "INITBOX_HTTP_HEADER=A: b").Exits(0)
	Run(t, Argv("initbox entrypoint --dry-run --watch 1 --http localhost:1", "--http-header=A: hunter2", "true")).Exits(0).Shows("--http-header A: ...").Never("hunter2")
}

func TestCheckExpandsTheWorkloadsVariablesAndShowsNone(t *testing.T) {
	t.Parallel()
	var isDown atomic.Bool
	var passed atomic.Int32
	server := serving(t, httptest.NewServer, func(w http.ResponseWriter, r *http.Request) {
		if token := r.Header.Get("Authorization"); token != "Bearer hunter2" || r.URL.Path != "/$ok" || isDown.Load() {
			http.Error(w, "refused "+token, http.StatusUnauthorized)
			return
		}
		passed.Add(1)
	})
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	checks := []string{"--http-timeout=${TIME:-1h}", "--http=127.0.0.1:${PORT:-1}/$$ok", "--http-header=Authorization: Bearer ${TOKEN}", "--connect=${PORT}"}
	Run(t, Argv("initbox health", checks...), "PORT="+port, "TOKEN=hunter2").Exits(0).Shows("1 URL answered, 1 connection accepted")
	Run(t, Argv("initbox health", checks...), "PORT="+port, "TOKEN=hunter3").Exits(1).Shows(":"+port, `"refused Bearer ${TOKEN}"`).Never("hunter3")

	dir := lab.Dir(t, map[string]string{"app.env": "PORT=" + port, "token": "hunter2\n"})
	args := Argv("initbox entrypoint --env-file "+dir+"/app.env --secret TOKEN --watch 5ms", append(checks, "actor", "say ready", "sleep")...)
	box := Start(t, args, "TOKEN_FILE="+dir+"/token")
	box.Until("the watchdog has passed too", func() bool { return passed.Load() > 1 })
	isDown.Store(true)
	box.Wait().Exits(123).Says("status 401").Never("hunter2")
}

func TestAnswerOfAServerIsQuotedInTheLogAndNotOnThePort(t *testing.T) {
	t.Parallel()
	server := serving(t, httptest.NewServer, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "cannot reach postgres://app:hunter2@db", http.StatusInternalServerError)
	})
	box, site := listening(t, "--http-timeout "+Forever+" --http "+server.URL, protocol.Setup{})
	Lacks(t, site.Await("/healthz", "status 500"), "postgres")
	box.Await(`"cannot reach postgres`)
}

func TestSilentTLSServerLeaksNoDescriptor(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	defer func() { _ = listener.Close() }()
	box, site := listening(t, "--http-timeout 5ms --http https://"+listener.Addr().String(), protocol.Setup{})
	for range 60 {
		conn, err := listener.Accept()
		lab.Must(t, err)
		_, _ = io.Copy(io.Discard, conn) // It returns when the check has hung up.
		defer func() { _ = conn.Close() }()
	}
	site.Await("/healthz", "no answer within 5ms")
	if open, err := os.ReadDir(fmt.Sprint("/proc/", box.PID(), "/fd")); err != nil || len(open) > 20 {
		t.Errorf("the init has %d descriptors; %v", len(open), err)
	}
}

// Red Hat's Go knows auto, on which ours would panic. With on, TLS would keep 32 MB.
func TestMemoryIsBoundedAndNothingPanicsInTheWorkloadsFIPSMode(t *testing.T) {
	Cases(t, map[string]string{"auto": "GODEBUG=fips140=auto", "on": "GODEBUG=madvdontneed=1,fips140=on"}, func(t *testing.T, variable string) {
		for _, init := range []string{lab.Link(t, "tini") + " --", "initbox entrypoint --run true --", "initbox wrap --"} {
			args := Shell(init, "cat /proc/1/comm; env | grep -v INITBOX_DONE | grep -e GODEBUG -e INITBOX_")
			Run(t, args, variable).Exits(0).Prints(path.Base(Argv(init)[0]) + "\n" + variable + "\n")
		}
		secure, site := serving(t, httptest.NewTLSServer, func(http.ResponseWriter, *http.Request) {}), lab.NewSite(t)
		box := Start(t, Shell("initbox init --watch 10ms --listen "+site.Address+" --http "+secure.URL, "echo ready; read _"), variable)
		site.Await("/healthz", "1 URL answered")
		if private := privateMemory(box); private > 30_000_000 {
			t.Errorf("the init has %d bytes of private memory", private)
		}
	})
}
