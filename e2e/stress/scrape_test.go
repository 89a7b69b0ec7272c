//go:build stress

package stress

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"initbox/e2e/internal/lab"
)

// stall sends half a request, and comes back whenever it is dropped.
func stall(ctx context.Context, address string) {
	for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			continue
		}
		_ = conn.(*net.TCPConn).SetLinger(0)
		stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
		_, _ = io.WriteString(conn, "GET /metrics HTTP/1.1\r\nHost: a")
		_, _ = io.Copy(io.Discard, conn)
		stop()
		_ = conn.Close()
	}
}

// At nice 19 the kernel often deschedules the init within a system call, which is when the runtime wants a thread.
func TestScrapesOfAFullCgroupBesideSlowClients(t *testing.T) {
	const slowClients, scrapers = 500, 8
	setup, cgroup := lab.Limited(t, 100, false)
	site, server := lab.NewSite(t), lab.NewServer(t, http.StatusOK)
	command := "nice -n 19 initbox init --watch 50ms --watch-failures off --max-pid-percent off --min-free-pids off --http-timeout 1h"
	box := lab.Serve(t, lab.Spec{Setup: setup, Args: strings.Fields(command + " --listen " + site.Address + " --http " + server.URL + " --")})
	site.Await("/healthz", "1 URL answered")
	cgroup.Set("pids.max", 1)

	var crowd, scraping sync.WaitGroup
	t.Cleanup(crowd.Wait)
	for range slowClients {
		crowd.Go(func() { stall(t.Context(), site.Address) })
	}
	var begun, failed atomic.Int64
	total := int64(100 * lab.Rounds(100))
	for i := range scrapers {
		scraping.Go(func() {
			for begun.Add(1) <= total && !box.Ended() {
				status, _, err := site.Try([]string{"/healthz", "/metrics"}[i%2])
				if status != http.StatusOK && failed.Add(1) == 1 {
					t.Errorf("status %d, %v", status, err)
				}
			}
		})
	}
	scraping.Wait()
	box.CloseInput()
	box.Wait().Exits(0).Quietly()
	fmt.Printf("%d of %d scrapes failed in a full cgroup, beside %d slow clients\n", failed.Load(), total, slowClients)
}
