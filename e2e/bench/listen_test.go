//go:build bench

package bench

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"initbox/e2e/internal/lab"
)

func TestListen(t *testing.T) {
	table(t, []string{"GET /healthz while checks run without pause", "Median, ms", "Slowest, ms", "Private memory, MB"}, figure{"listen", listen})
}

// listen shows how much of kubelet's second a probe takes, in the worst of company.
func listen(t *testing.T) {
	const processes, clients = 10_000, 500
	setup, _ := lab.Limited(t, processes+200, false)
	site := lab.NewSite(t)
	box := lab.Serve(t, lab.Spec{Setup: setup, Args: strings.Fields("initbox init --watch 1ms --min-age 0 --watch-failures off --max-pid-percent off --listen " + site.Address + " --")})
	site.Await("/healthz", "healthy")
	probe := func(what string, each func()) {
		var took []time.Duration
		for range 200 {
			each()
			start := time.Now()
			site.Get("/healthz")
			took = append(took, time.Since(start))
		}
		row(what, fmt.Sprintf("%.2g", milliseconds(median(took))), fmt.Sprintf("%.3g", milliseconds(slices.Max(took))), fmt.Sprintf("%.2f", privateMemory(box.PID())))
	}
	pause := func() { time.Sleep(5 * time.Millisecond) }

	probe("alone", pause)
	crowd := make([]net.Conn, 0, clients)
	leave := func() {
		for _, conn := range crowd {
			_ = conn.(*net.TCPConn).SetLinger(0)
			_ = conn.Close()
		}
		crowd = crowd[:0]
	}
	probe(fmt.Sprint("each behind ", clients, " new clients that stall"), func() {
		for leave(); len(crowd) < clients; {
			conn, err := net.Dial("tcp", site.Address)
			lab.Must(t, err)
			_, _ = io.WriteString(conn, "GET /hea")
			crowd = append(crowd, conn)
		}
	})
	leave()
	box.Do(fmt.Sprint("sleepers ", processes))
	probe("with 10,000 processes", pause)
}
