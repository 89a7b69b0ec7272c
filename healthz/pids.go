package healthz

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/text"
	"initbox/internal/trial"
)

const defaultMinFree = 32

func (c *checker) checkPIDs(report *Report, census *census) {
	// A probe that has only just started, or that runs in another container of the pod, can fail
	// us for a moment. So a failure must repeat, as far as kubelet's one second allows.
	const attempts, budget, longestPause = 3, 300 * time.Millisecond, 60 * time.Millisecond
	began := census.began
	state, problems := census.judgePIDs()
	for attempt := 1; len(problems) > 0 && attempt < attempts && time.Since(began) < budget; attempt++ {
		time.Sleep(rand.N(longestPause))
		if again, err := c.takeCensus(); err == nil {
			census = again
			state, problems = census.judgePIDs()
		}
	}
	if len(problems) > 0 {
		state.Users = census.largestUsers()
	}
	for _, problem := range problems {
		report.fail("%s: %s", problem, blame(state.Users))
	}
	report.PIDs = state
}

// judgePIDs returns the figures, and a sentence for each threshold that they cross.
func (c *census) judgePIDs() (state pids, problems []string) {
	defer c.takeTurn()()
	tasks, limits := c.measure()
	state = pids{Current: tasks, Container: tasks}
	if len(limits) > 0 {
		fullest := slices.MaxFunc(limits, func(a, b usage) int { return cmp.Compare(a.percent(), b.percent()) })
		percent := math.Ceil(10*fullest.percent()) / 10 // Up, so that what is over never reads as equal.
		state.Current, state.Limit, state.Percent, state.Source = fullest.tasks, &fullest.limit, &percent, fullest.key
		if c.MaxPIDPercent != Off && fullest.percent() > c.MaxPIDPercent {
			problems = append(problems, fmt.Sprintf("%d of %d tasks in use, %g%% of %s (limit %g%%)",
				fullest.tasks, fullest.limit, percent, fullest.source, c.MaxPIDPercent))
		}
	}
	if c.MaxPIDs != Off && tasks > c.MaxPIDs {
		problems = append(problems, fmt.Sprintf("%s in use (limit %d)", text.Count(tasks, "task"), c.MaxPIDs))
	}
	if problem := c.judgeRoom(tasks, limits); problem != "" {
		problems = append(problems, problem)
	}
	return state, problems
}

// judgeRoom says what is wrong if fewer than MinFreePIDs tasks could be created.
func (c *census) judgeRoom(tasks int, limits []usage) string {
	need := c.MinFreePIDs
	if need == Auto {
		need = defaultMinFree
		for _, known := range limits {
			need = min(need, known.limit/10)
		}
	}
	if need <= 0 {
		return ""
	}
	const format = "only %s free (need %d) with %d in use, under %s"
	for _, known := range limits {
		if free := max(0, known.limit-known.tasks); free < need { // Then a trial could only do harm.
			return fmt.Sprintf(format, text.Count(free, "PID"), need, known.tasks, fmt.Sprintf("%s of %d", known.source, known.limit))
		}
	}
	probes := c.probeTasks()
	created, err := trial.Tasks(need - probes)
	if err != nil {
		log.Infof("cannot try for free PIDs: %v", err)
	} else if free := created + probes; free < need {
		return fmt.Sprintf(format, text.Count(free, "PID"), need, tasks, "a limit that the container cannot see")
	}
	return ""
}

// takeTurn keeps two checks in one container from counting each other's trial. The lock is on
// /proc, which every container has its own mount of, and which needs no right to write.
func (c *census) takeTurn() (done func()) {
	const patience = 300 * time.Millisecond
	proc, err := unix.Open(c.fs.Root+"/proc", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return func() {}
	}
	for start := time.Now(); unix.Flock(proc, unix.LOCK_EX|unix.LOCK_NB) == unix.EWOULDBLOCK && time.Since(start) < patience; {
		time.Sleep(2 * time.Millisecond)
	}
	return func() { _ = unix.Close(proc) }
}
