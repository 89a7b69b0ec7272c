//go:build bench

package bench

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"initbox/e2e/internal/lab"
)

// storm has one process make orphans by double forks, as fast as it can, with each init as PID 1 of a namespace.
func storm(t *testing.T) {
	const rounds = 3
	all := inits(t)
	samples := make([][]time.Duration, len(all))
	for range rounds {
		for i, init := range all {
			box := lab.Serve(t, lab.Spec{Args: init})
			before := cpuTime(t, box.PID())
			box.Do("orphans 20000")
			samples[i] = append(samples[i], cpuTime(t, box.PID())-before)
			box.CloseInput()
			box.Wait().Exits(0)
		}
	}
	compare("CPU for 20,000 orphans, ms", medians(samples))
}

// exitDelay is from the workload's last line, in mid-storm, until its container is gone.
func exitDelay(t *testing.T) {
	const rounds = 100
	all := inits(t)
	samples := make([][]time.Duration, len(all))
	for round := range rounds {
		for i, init := range all {
			result := lab.Run(t, lab.Spec{Args: with(init, "actor", fmt.Sprint("orphans ", 50+round), "now")})
			samples[i] = append(samples[i], sinceSaid(result))
		}
	}
	compare("Workload's exit to the container's, in a storm, ms", medians(samples))
	var slow []float64
	for _, s := range samples {
		slices.Sort(s)
		slow = append(slow, milliseconds(s[rounds*95/100]))
	}
	compare("The same, 95th percentile", slow)
}

// startUp runs no init as PID 1. There initbox takes a little longer, for the gap that it leaves in the PIDs.
func startUp(t *testing.T) {
	var starts []attempt
	for _, init := range inits(t) {
		starts = append(starts, onHost(t, with(init, "/bin/true")))
	}
	compare("`init -- /bin/true`, start to exit, ms", inTurn(starts...))
}

// idle counts as wake-ups the voluntary context switches of all threads. Ours come from the Go runtime's monitor.
func idle(t *testing.T) {
	const period = 2 * time.Minute
	var pids []int
	for _, init := range inits(t) {
		pids = append(pids, lab.Serve(t, lab.Spec{Args: init}).PID())
	}
	each := func(measure func(i, pid int) float64) (figures []float64) {
		for i, pid := range pids {
			figures = append(figures, measure(i, pid))
		}
		return figures
	}
	time.Sleep(time.Second) // For their start to be over.
	before := each(func(_, pid int) float64 { return float64(lab.Wakeups(pid)) })
	time.Sleep(period)
	compare("Wake-ups in two idle minutes", each(func(i, pid int) float64 { return float64(lab.Wakeups(pid)) - before[i] }))
	compare("Private memory (RssAnon), MB", each(func(_, pid int) float64 { return privateMemory(pid) }))
	compare("RSS, MB", each(func(_, pid int) float64 { return residentMemory(pid) }))
	compare("Tasks", each(func(_, pid int) float64 { return float64(threads(pid)) }))
}

// restingMemory is what the OOM killer sees at nearly any moment: the median of samples over some checks.
func restingMemory(t *testing.T) {
	resting := func(init []string) string {
		box := lab.Serve(t, lab.Spec{Args: init})
		box.Do("orphans 1000")
		var samples []float64
		for range 50 {
			time.Sleep(100 * time.Millisecond)
			samples = append(samples, residentMemory(box.PID()))
		}
		box.CloseInput()
		box.Wait().Exits(0)
		return twoPlaces(median(samples))
	}
	tini := resting([]string{lab.Which(t, "tini"), "--"})
	for _, command := range []string{"init", "init --watch 1s", "init --watch 1s" + servingAndAsking(t)} {
		row("RSS of `"+withoutAddresses(command)+"` at rest, MB", resting(strings.Fields("initbox "+command+" --")), tini)
	}
}

// servingAndAsking returns the flags with which a watchdog uses both halves of net/http.
func servingAndAsking(t *testing.T) string {
	return " --listen " + lab.NewSite(t).Address + " --http " + lab.NewServer(t, http.StatusOK).URL
}

func withoutAddresses(command string) string {
	return regexp.MustCompile(` \S*127\.\S*`).ReplaceAllString(command, "")
}

func threads(pid int) int { return lab.Number(lab.Status(pid)["Threads"]) }

func size(t *testing.T) {
	var figures []float64
	for _, path := range []string{lab.Bin + "/initbox", lab.Which(t, "tini-static"), lab.Which(t, "dumb-init"), lab.Which(t, "catatonit")} {
		info, err := os.Stat(path)
		lab.Must(t, err)
		figures = append(figures, float64(info.Size())/1e6)
	}
	compare("Binary, MB (tini: static; dumb-init: dynamic)", figures)
}

// tasks sets the number of processors by GOMAXPROCS.
func tasks(t *testing.T) {
	for _, command := range []string{"init", "init --watch 10ms"} {
		var counts []string
		for _, processors := range []string{"1", "2", "8", "64", "256"} {
			box := lab.Serve(t, lab.Spec{Args: strings.Fields("initbox " + command + " --"), Env: []string{"GOMAXPROCS=" + processors}})
			box.Do("orphans 2000")
			counts = append(counts, fmt.Sprintf("%d (%.2f MB)", threads(box.PID()), privateMemory(box.PID())))
			box.CloseInput()
			box.Wait().Exits(0)
		}
		row("Tasks of `"+command+"`, with 1, 2, 8, 64 and 256 processors", strings.Join(counts, ", "))
	}
}

// memory makes its orphans with CLONE_PARENT, which gives the init the same dead children at half the cost.
func memory(t *testing.T) {
	box := lab.Serve(t, lab.Spec{Args: []string{"initbox", "init", "--"}})
	var figures []string
	for done := 10_000; done <= 1_000_000; done += 10_000 {
		if box.Do("siblings 10000"); done == 10_000 || done == 100_000 || done == 1_000_000 {
			figures = append(figures, fmt.Sprintf("%.2f", privateMemory(box.PID())))
		}
	}
	row("Private memory after 10,000, 100,000 and 1,000,000 orphans, MB", strings.Join(figures, ", "))

	// Each round asks this server, which so counts them.
	server := lab.NewServer(t, 200)
	box = lab.Serve(t, lab.Spec{Args: []string{"initbox", "init", "--watch", "1ms", "--min-age", "0", "--http", server.URL, "--"}})
	figures = nil
	for rounds := 100; rounds <= 10_000; rounds += 100 {
		if box.Until("the watchdog has done its rounds", func() bool { return server.Requests() >= rounds }); rounds == 100 || rounds == 1000 || rounds == 10_000 {
			figures = append(figures, fmt.Sprintf("%.2f", privateMemory(box.PID())))
		}
	}
	row("Private memory after 100, 1,000 and 10,000 watchdog rounds, MB", strings.Join(figures, ", "))
	box.CloseInput()
	box.Wait().Exits(0)
}
