// Importer uses healthz as a program of another module would, and prints what that has done to its process.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/healthz"
)

func main() {
	runtime.GOMAXPROCS(3)
	debug.SetGCPercent(150)
	child := exec.Command("sh", "-c", "exit 7")
	must(child.Start())
	awaitZombie(child.Process.Pid)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)

	monitor()
	export()
	before := descriptors()
	atOnce(func() {
		_, err := healthz.Probe(healthz.Defaults())
		must(err)
	})
	fmt.Println("descriptors that Probe has left:", max(0, descriptors()-before))

	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	fmt.Println("forced collections:", memory.NumForcedGC)
	fmt.Println("GOGC:", debug.SetGCPercent(100))
	fmt.Println("GOMAXPROCS:", runtime.GOMAXPROCS(0))
	fmt.Println("child:", child.Wait())
	must(syscall.Kill(os.Getpid(), syscall.SIGUSR1))
	fmt.Println("signal:", <-signals)
}

// monitor has checks fail, since in an init that forces collections.
func monitor() {
	options := healthz.Defaults()
	options.MaxPIDs = 1
	address := ownAddress()
	m, err := healthz.NewMonitor(options, healthz.Service{Address: address})
	must(err)
	must(m.Prepare())
	m.Begin()
	m.Begin()
	atOnce(func() {
		if m.Check() == nil {
			log.Fatal("a check has passed with more tasks than MaxPIDs")
		}
	})
	get(address + "/healthz")
}

// export names no interval, and needs the first Export to give its port back.
func export() {
	service := healthz.Service{Address: ownAddress()}
	for range 2 {
		must(healthz.Inspector{}.Export(scrapeOnce{context.Background(), service.Address}, service))
	}
}

// scrapeOnce is a context that is done after one scrape. Export asks it only when the port is open.
type scrapeOnce struct {
	context.Context
	address string
}

func (s scrapeOnce) Done() <-chan struct{} {
	if metrics := get(s.address + "/metrics"); !strings.Contains(metrics, "\ninitbox_check_interval_seconds 10\n") {
		log.Fatal("the interval is not the default:\n", metrics)
	}
	done := make(chan struct{})
	close(done)
	return done
}

func get(url string) string {
	answer, err := http.Get("http://" + url)
	must(err)
	body, err := io.ReadAll(answer.Body)
	must(err)
	must(answer.Body.Close())
	return string(body)
}

// ownAddress returns a free port on a loopback address that no other process is likely to bind.
func ownAddress() string {
	pid := os.Getpid()
	host := net.IPv4(127, 128|byte(pid>>16), byte(pid>>8), byte(pid))
	listener, err := net.Listen("tcp", host.String()+":0")
	must(err)
	must(listener.Close())
	return listener.Addr().String()
}

func awaitZombie(pid int) {
	for unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil) == unix.EINTR {
		continue
	}
}

func atOnce(work func()) {
	var all sync.WaitGroup
	for range 4 {
		all.Go(work)
	}
	all.Wait()
}

func descriptors() int {
	entries, err := os.ReadDir("/proc/self/fd")
	must(err)
	return len(entries)
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
