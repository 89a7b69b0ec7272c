package ending

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"

	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/internal/signals"
	"initbox/internal/text"
)

// Describe names the first few living processes of a list.
func Describe(processes []procfs.Process) string {
	const most = 10
	living := slices.DeleteFunc(slices.Clone(processes), procfs.Process.Zombie)
	var names []string
	for _, p := range living[:min(most, len(living))] {
		names = append(names, p.String())
	}
	if len(living) > most {
		names = append(names, fmt.Sprintf("and %d more", len(living)-most))
	}
	return strings.Join(names, ", ")
}

func describe(tracked []*progress) string {
	var processes []procfs.Process
	for _, p := range tracked {
		processes = append(processes, p.Process)
	}
	return Describe(processes)
}

// warnOfKills logs one line for each request to stop that the killed processes had before.
func warnOfKills(killed []*progress, now time.Time) {
	byRequest := map[syscall.Signal][]*progress{}
	for _, p := range killed {
		byRequest[p.asked] = append(byRequest[p.asked], p)
	}
	for _, asked := range slices.Sorted(maps.Keys(byRequest)) {
		who, waited := describe(byRequest[asked]), text.Roughly(now.Sub(byRequest[asked][0].began))
		if asked == 0 {
			log.Warnf("sent SIGKILL to %s: still running when the grace of %v was over", who, waited)
		} else {
			log.Warnf("sent SIGKILL to %s: still running after %s and a grace of %v", who, signals.Name(asked), waited)
		}
	}
}
