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

	"initbox/e2e/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

var peers = []string{"tini", "dumb-init", "catatonit"}

// inits are the command lines to compare: ours, and then the peers'.
func inits(b *testing.B) [][]string {
	all := [][]string{{lab.Bin + "/initbox", "init", "--"}}
	for _, peer := range peers {
		all = append(all, []string{lab.Which(b, peer), "--"})
	}
	return all
}

func with(prefix []string, args ...string) []string { return slices.Concat(prefix, args) }

func median[T ~int | ~int64 | ~float64](samples []T) T {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// cpuTime is what all the threads of a process have used, from the scheduler's own count.
func cpuTime(b *testing.B, pid int) (total time.Duration) {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	if len(files) == 0 {
		lab.Skip(b, "the kernel has no /proc/PID/schedstat")
	}
	for _, file := range files {
		total += time.Duration(lab.Number(lab.Read(b, file)))
	}
	return total
}

func privateMemory(pid int) float64 { return float64(lab.Number(lab.Status(pid)["RssAnon"])) / 1000 }

// compare prints a row of one figure for each init, with its ratio to tini's.
func compare(what string, figures []float64) {
	cells := []string{what}
	for _, figure := range figures {
		cells = append(cells, fmt.Sprintf("%.3g (%.2f×)", figure, figure/figures[1]))
	}
	row(cells...)
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func heading(cells ...string) {
	fmt.Println()
	row(cells...)
	fmt.Println(strings.Repeat("|---", len(cells)) + "|")
}

// figure is one or more rows. E2E_FIGURES picks some by name.
type figure struct {
	name    string
	measure func(*testing.B)
}

func BenchmarkFigures(b *testing.B) {
	take := func(figures ...figure) {
		for _, f := range figures {
			if chosen := os.Getenv("E2E_FIGURES"); chosen == "" || strings.Contains(chosen, f.name) {
				f.measure(b)
			}
		}
	}
	heading(append([]string{"What (× tini)", "initbox"}, peers...)...)
	take(figure{"storm", storm}, figure{"exit", exitDelay}, figure{"start", startUp}, figure{"idle", idle}, figure{"size", size})
	heading("What", "Figure")
	take(figure{"tasks", tasks}, figure{"memory", memory}, figure{"health", health}, figure{"wrap", wrap})
	fmt.Println()
}
