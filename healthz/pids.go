package healthz

import (
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sys/unix"

	"initbox/healthz/internal/trial"
	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/internal/text"
)

const defaultMinFree = 32

// checkPIDs returns a sentence for each threshold that stays crossed.
func (c *checker) checkPIDs() []string {
	// A probe that has only just started, or that runs in another container of the pod, can fail
	// us for a moment. So a failure must repeat, as far as kubelet's one second allows.
	const attempts, budget, longestPause = 3, 300 * time.Millisecond, 60 * time.Millisecond
	began, problems := c.began, c.judgePIDs()
	for attempt := 1; len(problems) > 0 && attempt < attempts && time.Since(began) < budget; attempt++ {
		if time.Sleep(rand.N(longestPause)); c.takeCensus() == nil {
			problems = c.judgePIDs()
		}
	}
	return problems
}

// judgePIDs returns a sentence for each threshold that is crossed.
func (c *checker) judgePIDs() (problems []string) {
	c.turn.take()
	defer c.turn.end()
	if c.measure(); log.Verbose() {
		c.logMeasures()
	}
	if fullest, known := c.fullest(); known && c.MaxPIDPercent != Off && fullest.percent() > c.MaxPIDPercent {
		problems = append(problems, fmt.Sprintf("%d of %d tasks in use, %g%% of %s (limit %g%%)",
			fullest.tasks, fullest.limit, fullest.shownPercent(), fullest.source, c.MaxPIDPercent))
	}
	if c.MaxPIDs != Off && c.tasks > c.MaxPIDs {
		problems = append(problems, fmt.Sprintf("%s in use (limit %d)", text.Count(c.tasks, "task"), c.MaxPIDs))
	}
	if problem := c.judgeRoom(); problem != "" {
		problems = append(problems, problem)
	}
	return problems
}

// judgeRoom says what is wrong if fewer than MinFreePIDs tasks could be created.
func (c *checker) judgeRoom() string {
	need := c.MinFreePIDs
	if need == Auto {
		need = defaultMinFree
		for _, known := range c.limits {
			need = min(need, known.limit/10)
		}
	}
	if need <= 0 {
		return ""
	}
	const format = "only %s free (need %d) with %d in use, under %s"
	for _, known := range c.limits {
		if free := max(0, known.limit-known.tasks); free < need { // Then a trial could only do harm.
			return fmt.Sprintf(format, text.Count(free, "PID"), need, known.tasks, fmt.Sprintf("%s of %d", known.source, known.limit))
		}
	}
	probes := c.probeTasks()
	created, err := trial.Tasks(need - probes)
	if err != nil {
		log.Infof("cannot try for free PIDs: %v", err)
	} else if free := created + probes; free < need {
		return fmt.Sprintf(format, text.Count(free, "PID"), need, c.tasks, "a limit that the container cannot see")
	}
	return ""
}

// turn keeps two checks in one container from counting each other's trial. It is a lock on /proc,
// which every container has its own mount of, and which needs no right to write. Where the lock
// cannot be had, the check goes ahead without it.
type turn struct{ fd int }

func newTurn(fs *procfs.FS) turn {
	fd, _ := unix.Open(fs.Root+"/proc", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return turn{fd}
}

func (t turn) take() {
	const patience = 300 * time.Millisecond
	for start := time.Now(); unix.Flock(t.fd, unix.LOCK_EX|unix.LOCK_NB) == unix.EWOULDBLOCK && time.Since(start) < patience; {
		time.Sleep(2 * time.Millisecond)
	}
}

func (t turn) end() { _ = unix.Flock(t.fd, unix.LOCK_UN) }
