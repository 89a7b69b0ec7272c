package health_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"initbox/e2e/internal/lab"
	. "initbox/e2e/internal/shorthand"
)

// holdSocketCalls has strace delay each call that a process makes on a socket, as a busy machine may. The runtime
// wants another thread for each goroutine that is held in an ordinary system call.
func holdSocketCalls(t *testing.T, pid int) {
	const briefly, longer = "accept4,connect,read,close,getsockname,setsockopt", "write,sendto,shutdown"
	tracer := exec.Command(lab.Which(t, "strace"), "-f", "-o", "/dev/null", "-p", strconv.Itoa(pid), "-e", "trace="+briefly+","+longer,
		"-e", "inject="+briefly+":delay_enter=1ms", "-e", "inject="+longer+":delay_enter=25ms")
	lab.Must(t, tracer.Start())
	t.Cleanup(func() { _, _ = tracer.Process.Kill(), tracer.Wait() })
	lab.Eventually(t, "strace holds every thread", func() bool {
		return !slices.ContainsFunc(ThreadIDs(t, pid), func(thread string) bool {
			return lab.Status(lab.Number(thread))["TracerPid"] == "0"
		})
	})
}

// finishTogether has clients begin a request each, and then end them all at once. It returns how many got their page.
func finishTogether(site lab.Site, count int) (answered int) {
	var clients []net.Conn
	for range count {
		if conn, err := net.Dial("tcp", site.Address); err == nil {
			defer func() { _ = conn.Close() }()
			_, _ = fmt.Fprint(conn, "GET /metrics HTTP/1.0\r\n")
			clients = append(clients, conn)
		}
	}
	_, _, _ = site.Try("/metrics") // When this returns, the server has accepted them all.
	for _, conn := range clients {
		_, _ = fmt.Fprint(conn, "\r\n")
	}
	for _, conn := range clients {
		if page, _ := io.ReadAll(conn); strings.Contains(string(page), "initbox_tasks") {
			answered++
		}
	}
	return answered
}

// A plain http.Server aborts here, and so does an http.Transport.
func TestClientsAndServersNeedNoThreadInAFullCgroup(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	secure := serving(t, httptest.NewTLSServer, func(http.ResponseWriter, *http.Request) {})
	setup, cgroup := lab.Limited(t, 100, false)
	box, site := listening(t, "--http-timeout "+Forever+strings.Repeat(" --http "+secure.URL, 8), setup)
	site.Await("/healthz", "8 URLs answered")
	cgroup.Set("pids.max", 1)
	holdSocketCalls(t, box.PID())

	var answered atomic.Pointer[int]
	go func() { answered.Store(new(finishTogether(site, 250))) }()
	aborts := func() bool { return strings.Contains(box.Stderr(), "runtime: ") }
	box.Until("each client has had its end", func() bool { return answered.Load() != nil || aborts() })
	if aborts() {
		_, why, _ := strings.Cut(box.Stderr(), "runtime: ")
		t.Fatalf("the runtime aborts: %.100s", why)
	}
	if n := *answered.Load(); n < 16 { // The others have given way to later clients.
		t.Errorf("only %d clients were answered", n)
	}
	awaitNextCheck(t, site)
	box.CloseInput()
	box.Wait().Exits(0)
}
