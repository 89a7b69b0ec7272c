package e2e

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
	"testing"

	"initbox/e2e/lab"
)

// holdSocketCalls has strace delay each call that a process makes on a socket, as a busy machine may. The runtime
// wants another thread for each goroutine that is held in an ordinary system call.
func holdSocketCalls(t *testing.T, pid int) {
	const calls = "accept4,connect,read,write,sendto,shutdown,close,getsockname,setsockopt"
	tracer := exec.Command(lab.Which(t, "strace"), "-f", "-o", "/dev/null", "-e", "trace="+calls, "-e", "inject="+calls+":delay_enter=2ms", "-p", strconv.Itoa(pid))
	lab.Must(t, tracer.Start())
	t.Cleanup(func() { _, _ = tracer.Process.Kill(), tracer.Wait() })
	lab.Eventually(t, "strace holds every thread", func() bool {
		return !slices.ContainsFunc(threadIDs(t, pid), func(thread string) bool {
			return lab.Status(lab.Number(thread))["TracerPid"] == "0"
		})
	})
}

// A plain http.Server aborts here, and so does an http.Transport.
func TestClientsAndServersNeedNoThreadInAFullCgroup(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	secure := serving(t, httptest.NewTLSServer, func(http.ResponseWriter, *http.Request) {})
	setup, cgroup := lab.Limited(t, 100, false)
	box, site := listening(t, "--http-timeout "+forever+strings.Repeat(" --http "+secure.URL, 12), setup)
	site.Await("/healthz", "12 URLs answered")
	cgroup.Set("pids.max", 1)
	holdSocketCalls(t, box.PID())

	var clients []net.Conn
	for range 250 {
		conn, err := net.Dial("tcp", site.Address)
		lab.Must(t, err)
		defer func() { _ = conn.Close() }()
		_, _ = fmt.Fprint(conn, "GET /metrics HTTP/1.0\r\n")
		clients = append(clients, conn)
	}
	site.Get("/metrics") // By then the server has accepted them all.
	answered := 0
	for _, conn := range clients {
		_, _ = fmt.Fprint(conn, "\r\n") // One that has given way to later clients may be closed already.
	}
	for _, conn := range clients {
		if page, _ := io.ReadAll(conn); strings.Contains(string(page), "initbox_tasks") {
			answered++
		}
	}
	if answered < 16 {
		t.Errorf("only %d clients were answered", answered)
	}
	awaitNextCheck(t, site)
	awaitNextCheck(t, site)
	box.CloseInput()
	box.Wait().Exits(0)
}
