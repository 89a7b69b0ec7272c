package bench

import (
	"fmt"
	"testing"
	"time"

	"initbox/e2e/internal/lab"
)

// timeInside is timeCommands within a container, whose actor does the timing.
func timeInside(box *lab.Box, rounds int, status []int, commands ...[]string) []float64 {
	samples := make([][]time.Duration, len(commands))
	for range rounds {
		for i, args := range commands {
			samples[i] = append(samples[i], box.Run(args...).Exits(status[i]).Took)
		}
	}
	return medians(samples)
}

func health(b *testing.B) {
	lab.Need(b, "ps")
	box, made := lab.Serve(b, lab.Spec{}), 0
	for _, zombies := range []int{1000, 10_000} {
		box.Do(fmt.Sprint("zombies ", zombies-made))
		made = zombies
		ms := timeInside(box, 11, []int{1, 0, 0}, []string{"initbox", "health"},
			[]string{"initbox", "health", "--max-zombies", "off"}, []string{"ps", "-eo", "stat,ppid,comm"})
		row(fmt.Sprintf("`health` with %d zombies; without its second look; `ps`", zombies),
			fmt.Sprintf("%.0f ms (%.1f× as fast as `ps`); %.0f ms (%.1f×); %.0f ms", ms[0], ms[2]/ms[0], ms[1], ms[2]/ms[1], ms[2]))
	}
	box.Do("reap", "sleepers 10000")
	ms := timeInside(box, 11, []int{1}, []string{"initbox", "health", "--max-pids", "100"})
	row("`health` that fails on 10,000 live processes, and names them", fmt.Sprintf("%.0f ms", ms[0]))
	box.CloseInput()
	box.Wait().Exits(0)
}

func wrap(b *testing.B) {
	init, wrap := []string{"initbox", "init", "--"}, []string{"initbox", "wrap", "--"}
	leaky := []string{"sh", "-c", "sleep 9 >/dev/null &"}
	box := lab.Serve(b, lab.Spec{})
	measure := func() []float64 {
		return timeInside(box, 300, []int{0, 0, 0}, with(init, "/bin/true"), with(wrap, "/bin/true"), with(wrap, leaky...))
	}
	alone := measure()
	row("`wrap -- /bin/true`", fmt.Sprintf("%.1f ms, %.2f× `init`", alone[1], alone[1]/alone[0]))

	pipe := "head -c 1000000000 /dev/zero"
	ms := timeInside(box, 9, []int{0, 0}, []string{"sh", "-c", pipe + " | cat >/dev/null"}, []string{"sh", "-c", "initbox wrap -- " + pipe + " | cat >/dev/null"})
	row("1 GB through a pipe under `wrap`", fmt.Sprintf("%.2f× the time without", ms[1]/ms[0]))

	box.Do("sleepers 10000")
	crowded := measure()
	row("`wrap` among 10,000 processes; with a leftover to end (each relative to `init`)", fmt.Sprintf("%.2f×; %.2f× the time alone",
		crowded[1]/crowded[0]/(alone[1]/alone[0]), crowded[2]/crowded[0]/(alone[2]/alone[0])))
}
