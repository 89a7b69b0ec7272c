package healthz_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"strings"
	"time"

	"initbox/healthz"
)

// A program checks its own container. Each check forks up to 32 children that exit at once, and reaps
// them, and may write a warning to standard error. The program keeps its name, its signals and its children.
func Example() {
	options := healthz.Defaults()
	options.MinAge = 2 * time.Minute // Longer than the longest job, so that load is not taken for a leak.
	check, err := healthz.Watch(options)
	if err != nil {
		log.Fatal(err)
	}
	for range time.Tick(10 * time.Second) {
		if err := check(); err != nil {
			log.Print("unhealthy: ", err)
		}
	}
}

// With every threshold off, the check only asks a server, and forks nothing.
func ExampleWatch() {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()

	check, err := healthz.Watch(healthz.Options{
		MaxZombies: healthz.Off, MaxPIDPercent: healthz.Off, MaxPIDs: healthz.Off, MinFreePIDs: healthz.Off,
		URLs: []string{server.URL}, HTTPTimeout: time.Minute,
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(strings.Replace(check().Error(), server.URL, "URL", 1))
	// Output: GET URL: status 404 (need 200 to 399): "404 page not found"; look at that server's log
}

// This is the whole of an exec probe. Probe takes over the process: it renames it to initbox-health,
// turns the garbage collector off while it runs, and forks up to 32 children that exit at once.
func ExampleProbe() {
	report, err := healthz.Probe(healthz.Defaults())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report)
	if !report.Healthy {
		os.Exit(1)
	}
}

// The port stays open for as long as the process lives, and serves the outcome of the last Check.
func ExampleMonitor() {
	service := healthz.Service{Address: "localhost:18100", Interval: 10 * time.Second}
	monitor, err := healthz.NewMonitor(healthz.Defaults(), service)
	if err != nil {
		log.Fatal(err)
	}
	if err := monitor.Prepare(); err != nil {
		log.Fatal(err)
	}
	monitor.Begin()
	for range time.Tick(service.Interval) {
		if err := monitor.Check(); err != nil {
			log.Print("unhealthy: ", err)
		}
	}
}

// An inspection only reads. Here the root is a small copy of a node's files. On a node it is /.
func ExampleInspector_Inspect() {
	inspection, err := healthz.Inspector{Root: "testdata/node"}.Inspect()
	if err != nil {
		fmt.Println(err)
		return
	}
	worst := inspection.Containers[0]
	fmt.Printf("%s uses %d of %d tasks\n", worst.Cgroup, *worst.Usage, *worst.Limit)
	fmt.Println("zombies:", worst.Parents[0])
	// Output:
	// /app uses 6 of 100 tasks
	// zombies: 2 git under PID 1 server
}

// Export makes the runtime start its threads early, and logs to standard error. It takes no signal
// itself, and closes the port before it returns.
func ExampleInspector_Export() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := (healthz.Inspector{}).Export(ctx, healthz.Service{Address: "localhost:9100"}); err != nil {
		log.Print(err)
	}
}
