//go:build bench

// Package bench measures initbox beside its peers in one run. Use "make bench".
package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"initbox/e2e/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

var peers = []string{"tini", "dumb-init", "catatonit"}

// inits are the command lines to compare: ours, and then the peers'.
func inits(t *testing.T) [][]string {
	all := [][]string{{lab.Bin + "/initbox", "init", "--"}}
	for _, peer := range peers {
		all = append(all, []string{lab.Which(t, peer), "--"})
	}
	return all
}

func with(prefix []string, args ...string) []string { return slices.Concat(prefix, args) }

func median[T ~int | ~int64 | ~float64](samples []T) T {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// cpuTime is what all the threads of a process have used, from the scheduler's own count.
func cpuTime(t *testing.T, pid int) (total time.Duration) {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	if len(files) == 0 {
		lab.Skip(t, "the kernel has no /proc/PID/schedstat")
	}
	for _, file := range files {
		total += time.Duration(lab.Number(lab.Read(t, file)))
	}
	return total
}

// megabytes converts a field of /proc/PID/status, whose "kB" has 1,024 bytes.
func megabytes(field string) float64 { return float64(lab.Number(field)) * 1024 / 1e6 }

func privateMemory(pid int) float64 { return megabytes(lab.Status(pid)["RssAnon"]) }

// residentMemory includes the mapped binary, as the OOM killer's ranking does.
func residentMemory(pid int) float64 { return megabytes(lab.Status(pid)["VmRSS"]) }

// compare prints a row of one figure for each init, with its ratio to tini's.
func compare(what string, figures []float64) {
	cells := []string{what}
	for _, figure := range figures {
		cells = append(cells, fmt.Sprintf("%.3g (%.2f×)", figure, figure/figures[1]))
	}
	row(cells...)
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

// figure is one or more rows.
type figure struct {
	name    string
	measure func(*testing.T)
}

// chosen reports whether to take the figure of this name. E2E_FIGURES picks some, and by default all.
func chosen(name string) bool {
	names := os.Getenv("E2E_FIGURES")
	return names == "" || slices.Contains(strings.Fields(names), name)
}

// table prints the chosen figures under a heading, or nothing if none is chosen.
func table(t *testing.T, columns []string, figures ...figure) {
	figures = slices.DeleteFunc(figures, func(f figure) bool { return !chosen(f.name) })
	if len(figures) == 0 {
		return
	}
	fmt.Println()
	row(columns...)
	fmt.Println(strings.Repeat("|---", len(columns)) + "|")
	for _, f := range figures {
		f.measure(t)
	}
	fmt.Println()
}

func TestFigures(t *testing.T) {
	table(t, append([]string{"What (× tini)", "initbox"}, peers...),
		figure{"storm", storm}, figure{"exit", exitDelay}, figure{"start", startUp}, figure{"idle", idle}, figure{"size", size})
	table(t, []string{"What", "initbox", "tini"}, figure{"tasks", tasksBesideTini}, figure{"resting", restingMemory}, figure{"trial", trialMemory})
	table(t, []string{"Highest memory, MB", "initbox, private", "initbox, RSS", "tini, private", "tini, RSS"}, figure{"states", memoryInEachState})
	table(t, []string{"What", "Figure"}, figure{"tasks", tasks}, figure{"memory", memory})
}
