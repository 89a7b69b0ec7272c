//go:build bench

package bench

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"initbox/e2e/internal/lab"
)

// A contest is one job, done by initbox and by what a user would pick instead, at each of some sizes.
type contest struct {
	// name picks the contest in E2E_FIGURES. job and other begin its rows.
	name, job, other string
	sizes            []int
	prepare          func(t *testing.T, size int) (ours, theirs attempt)
}

// An attempt does a job once, and returns how long that took.
type attempt func() time.Duration

func contestTable(t *testing.T, contests ...contest) {
	var figures []figure
	for _, c := range contests {
		figures = append(figures, figure{c.name, c.measure})
	}
	table(t, []string{"Job", "N", "initbox, ms", "Instead", "ms", "Ratio"}, figures...)
}

func (c contest) measure(t *testing.T) {
	for i, size := range c.sizes {
		t.Run(c.name, func(t *testing.T) { // This removes the containers and the files of one size before the next.
			ms := inTurn(c.prepare(t, size))
			job, other := c.job, c.other
			if i > 0 {
				job, other = "", ""
			}
			row(job, fmt.Sprint(size), fmt.Sprintf("%.1f", ms[0]), other, fmt.Sprintf("%.1f", ms[1]), fmt.Sprintf("%.2f", ms[0]/ms[1]))
		})
	}
}

// inTurn returns the median of each attempt, in ms. They take turns, so that a drift of the machine falls on all alike.
func inTurn(attempts ...attempt) []float64 {
	const fewestRounds, shortestTime = 9, 3 * time.Second
	samples := make([][]time.Duration, len(attempts))
	for round, began := 0, time.Now(); round < fewestRounds || time.Since(began) < shortestTime; round++ {
		for i, attempt := range attempts {
			samples[i] = append(samples[i], attempt())
		}
	}
	return medians(samples)
}

func medians(samples [][]time.Duration) (figures []float64) {
	for _, s := range samples {
		figures = append(figures, milliseconds(median(s)))
	}
	return figures
}

// onHost times a command that must succeed. It avoids package exec, whose own work would bring a ratio closer to 1.
func onHost(t *testing.T, args []string, env ...string) attempt {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	lab.Must(t, err)
	t.Cleanup(func() { _ = null.Close() })
	attributes := &syscall.ProcAttr{Env: append(env, "PATH=/usr/sbin:/usr/bin"), Files: []uintptr{null.Fd(), null.Fd(), null.Fd()}}
	return func() time.Duration {
		var status syscall.WaitStatus
		start := time.Now()
		pid, err := syscall.ForkExec(args[0], args, attributes)
		lab.Must(t, err)
		_, err = syscall.Wait4(pid, &status, 0, nil)
		took := time.Since(start)
		if err != nil || status != 0 {
			t.Fatalf("%.200v: status %v, %v", args, status.ExitStatus(), err)
		}
		return took
	}
}

// inside times a command in a container, until the command has ended and its pipes have closed.
func inside(box *lab.Box, status int, args ...string) attempt {
	return func() time.Duration { return box.Run(args...).Exits(status).Took }
}

// sinceSaid returns how long ago a command has printed the time, in nanoseconds, as all of its output.
func sinceSaid(result lab.Result) time.Duration {
	return time.Since(time.Unix(0, int64(lab.Number(strings.TrimSpace(result.Stdout)))))
}

// after has each attempt begin with a reset, which is not timed.
func (a attempt) after(reset func()) attempt {
	return func() time.Duration {
		reset()
		return a()
	}
}

// container has room for that many processes, and for the tools that look at them.
func container(t *testing.T, processes int, init ...string) *lab.Box {
	setup, _ := lab.Limited(t, 2*processes+500, false)
	return lab.Serve(t, lab.Spec{Setup: setup, Args: init})
}
