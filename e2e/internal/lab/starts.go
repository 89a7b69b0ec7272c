package lab

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

// Seed returns E2E_SEED, or else byDefault.
func Seed(byDefault int) uint64 { return uint64(cmp.Or(Number(os.Getenv("E2E_SEED")), byDefault)) }

// Rounds returns E2E_ROUNDS, or else byDefault.
func Rounds(byDefault int) int { return cmp.Or(Number(os.Getenv("E2E_ROUNDS")), byDefault) }

// StartPath is one way in which initbox gets to its workload.
type StartPath struct {
	role, command, variable string
}

// StartPaths are all of them, by name.
var StartPaths = map[string]StartPath{
	"PID 1":                {"pid1", "initbox init", ""},
	"PID 1, 64 processors": {"pid1", "initbox init", "GOMAXPROCS=64"},
	"PID 1, GODEBUG":       {"pid1", "initbox init", "GODEBUG=madvdontneed=1"},
	"PID 1, after a hook":  {"pid1", "initbox entrypoint --hooks /bin/true --watch 1h", ""},
	"init":                 {"child", "initbox init", ""},
	"exec":                 {"child", "initbox entrypoint", ""},
	"wrap":                 {"child", "initbox wrap", ""},
}

// Disturb has the actor's step disturb that many starts, each of which must end on its SIGTERM.
func (p StartPath) Disturb(t *testing.T, step string, starts int) {
	setup, _ := Limited(t, 500, false)
	box := Serve(t, Spec{Args: strings.Fields("initbox init --"), Setup: setup, Env: strings.Fields(p.variable)})
	const atOnce = 200
	statuses := map[string]int{}
	for ; starts > 0; starts -= atOnce {
		counts := box.Run("actor", fmt.Sprintf("%s %d %s %s sleep 1000", step, min(starts, atOnce), p.role, p.command)).MustSucceed().Stdout
		for _, count := range regexp.MustCompile(`(\d+):(\d+)`).FindAllStringSubmatch(counts, -1) {
			statuses[count[1]] += Number(count[2])
		}
	}
	t.Log(statuses)
	// In the instant before main, the runtime answers SIGTERM by raising it again. PID 1 survives that,
	// and then exits with 2 and no word. The actor fails on a 2 that comes with any output, as a crash does.
	if p.role == "pid1" {
		delete(statuses, "2")
	}
	if len(statuses) != 1 || statuses["143"] == 0 {
		t.Errorf("statuses: %v", statuses)
	}
}
