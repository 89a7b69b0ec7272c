//go:build bench

package bench

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
)

// tasksBesideTini gives the most of many starts, since the runtime's count of threads varies.
func tasksBesideTini(t *testing.T) {
	const starts = 50
	most := func(command string) string {
		highest := 0
		for range starts {
			box := lab.Start(t, lab.Spec{Args: with(strings.Fields(command), "--", "sh", "-c", "echo ready; exec cat"), Nested: true}).Await("ready")
			tasks := -1 // The workload is not the init's cost.
			for _, p := range box.Processes() {
				tasks += p.Threads
			}
			highest = max(highest, tasks)
			box.CloseInput()
			box.Wait().Exits(0)
		}
		return fmt.Sprint(highest)
	}
	tini := most(lab.Which(t, "tini") + " -s")
	for _, command := range []string{"init", "wrap", "init --watch 1h", "init --watch 1h" + servingAndAsking(t)} {
		row("Tasks of `"+withoutAddresses(command)+"`", most("initbox "+command), tini)
	}
}

// trialMemory compares the peaks of two containers that differ only in the trial. The kernel's
// memory for the trial's tasks shows in their cgroup, and in no process.
func trialMemory(t *testing.T) {
	const rounds = 15
	// The server keeps the watchdog from a second check.
	watch := strings.Fields("initbox init --verbose --watch 100ms --min-age 0 --http-timeout 1h --http " + lab.NewServer(t, lab.Hang).URL)
	const measured = "this container has"
	var tried, untried, tini []float64
	for range rounds {
		tried = append(tried, peakMemory(t, with(watch, "--min-free-pids", "auto"), measured))
		untried = append(untried, peakMemory(t, with(watch, "--min-free-pids", "off"), measured))
		tini = append(tini, peakMemory(t, []string{lab.Which(t, "tini")}, "ready"))
	}
	row("Peak of the container's memory, the kernel's included, with a watchdog that makes no trial, MB", twoPlaces(median(untried)), twoPlaces(median(tini)))
	row("What the trial for 32 free PIDs adds to that, MB", twoPlaces(median(tried)-median(untried)), "-")
}

// peakMemory runs an init in a new cgroup until the output holds text.
func peakMemory(t *testing.T, init []string, text string) float64 {
	cgroup := lab.NewCgroup(t, "memory")
	box := lab.Start(t, lab.Spec{Setup: protocol.Setup{Cgroup: cgroup.Dir}, Args: with(init, "--", "sh", "-c", "echo ready; exec cat")}).Await(text)
	file := cgroup.Dir + "/memory.peak"
	if _, err := os.Stat(file); err != nil {
		file = cgroup.Dir + "/memory.max_usage_in_bytes" // Of cgroup v1.
	}
	peak := lab.Number(strings.TrimSpace(lab.Read(t, file)))
	box.CloseInput()
	box.Wait().Exits(0)
	return float64(peak) / 1e6
}

func twoPlaces(figure float64) string { return fmt.Sprintf("%.2f", figure) }

// state is what a container goes through while its init's memory is watched.
type state struct {
	name string
	// flags are added to the watchdog's, and step is taken once by the workload.
	flags, step        string
	unwatched, renames bool
}

func memoryInEachState(t *testing.T) {
	for _, s := range []state{
		{name: "idle, without a watchdog", unwatched: true},
		{name: "watching"},
		{name: "checks fail", step: "zombies 101"},
		{name: "ever new names", renames: true},
		{name: "1,000 processes", step: "sleepers 1000", flags: "--min-age 1ms"},
		{name: "1,000 zombies, so checks fail", step: "zombies 1000"},
		{name: "1,000 processes, checks fail, and ever new names", step: "sleepers 900", flags: "--max-pids 100", renames: true},
	} {
		s.measure(t)
	}
}

// measure takes initbox and tini through the same state, and samples both all the while.
func (s state) measure(t *testing.T) {
	const rounds, namesPerRound = 60, 100
	server, site := lab.NewServer(t, http.StatusOK), lab.NewSite(t)
	ours := "initbox init"
	if !s.unwatched {
		ours += fmt.Sprintf(" --watch 1ms --min-age 0 --watch-failures off --listen %s --http %s %s", site.Address, server.URL, s.flags)
	}
	var boxes [2]*lab.Box
	for i, init := range []string{ours, lab.Which(t, "tini")} {
		setup, _ := lab.Limited(t, 2000, false)
		boxes[i] = lab.Serve(t, lab.Spec{Setup: setup, Args: strings.Fields(init + " --")})
		if s.step != "" {
			boxes[i].Do(s.step)
		}
	}
	var private, resident [2]float64
	sample := func() {
		for i, box := range boxes {
			private[i], resident[i] = max(private[i], privateMemory(box.PID())), max(resident[i], residentMemory(box.PID()))
		}
	}
	for range rounds {
		if s.renames {
			for _, box := range boxes {
				box.Do("reap", fmt.Sprint("names ", namesPerRound))
			}
		}
		before := server.Requests() // Each check begins with a request.
		boxes[0].Until("a check has begun and ended", func() bool {
			sample()
			return s.unwatched || server.Requests() >= before+2
		})
		if !s.unwatched {
			site.Get("/metrics")
		}
	}
	row(s.name, twoPlaces(private[0]), twoPlaces(resident[0]), twoPlaces(private[1]), twoPlaces(resident[1]))
	for _, box := range boxes {
		box.CloseInput()
		box.Wait().Exits(0)
	}
}
