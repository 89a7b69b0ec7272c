package healthz

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"initbox/healthz/internal/judge"
	"initbox/healthz/internal/measure"
	"initbox/healthz/internal/wording"
	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/internal/sys"
	"initbox/internal/threads"
)

// checker runs the checks of a Probe or a Monitor. It measures and judges the container that it runs in, asks
// the container's servers, and keeps the outcome of the last check.
type checker struct {
	Options
	own     measure.Own
	servers *servers

	found measure.Container
	// findings are about found alone. The servers have their own.
	findings []judge.Finding
}

func newChecker(options Options, fs *procfs.FS) (*checker, error) {
	options = options.normalized()
	servers, err := newServers(options)
	return &checker{
		Options: options, servers: servers,
		own: measure.Own{
			FS: fs, MinAge: options.MinAge, OrphanAge: options.OrphanAge, PIDLimit: options.PIDLimit, Origin: options.Origin,
			UserLimit: measure.FindUserLimit, TryTasks: options.trial(sys.OnGVisor(), threads.TryTasks),
		},
	}, err
}

// trial wraps try, so that its errors can be quoted in a note. On gVisor each task takes PIDs of the host,
// and with the ptrace platform the whole sandbox ends when the host refuses one. So Auto makes no trial there.
func (o Options) trial(onGVisor bool, try func(want int) (int, error)) func(want int) (int, error) {
	return func(want int) (int, error) {
		if onGVisor && o.MinFreePIDs == Auto {
			return 0, errors.New("a trial can crash a gVisor sandbox")
		}
		got, err := try(want)
		if err != nil {
			return 0, fmt.Errorf("the trial was refused (%w)", err)
		}
		return got, nil
	}
}

func (c *checker) check() {
	c.measurePIDs()
	c.finishMeasuring()
	short := slices.ContainsFunc(c.findings, judge.Finding.IsShortage)
	c.own.Remember(&c.found, short, c.thresholds().Need(&c.found))
	c.servers.ask(c.servers.targets)
}

// checkReadOnly checks without taking a PID, and without asking a server.
func (c *checker) checkReadOnly() {
	c.found = c.own.Measure(nil)
	c.judge()
	c.finishMeasuring()
}

func (c *checker) judge() { c.findings = c.thresholds().Judge(&c.found) }

func (c *checker) allFindings() []judge.Finding {
	return slices.Concat(c.findings, c.servers.findings())
}

func (c *checker) failsForPIDs() bool {
	return slices.ContainsFunc(c.findings, judge.Finding.FailsForPIDs)
}

// measurePIDs measures and judges, and does so again if the container fails for a shortage of PIDs.
func (c *checker) measurePIDs() {
	// A probe that has only just started, or that runs in another container of the pod, can cause a
	// shortage for a moment. So a failure must repeat, as far as kubelet's one second allows.
	const attempts, budget, longestPause = 3, 300 * time.Millisecond, 60 * time.Millisecond
	began := time.Now()
	for attempt := 1; ; attempt++ {
		c.found = c.own.Measure(c.thresholds().Need)
		c.judge()
		if !c.failsForPIDs() || attempt == attempts || time.Since(began) > budget {
			return
		}
		c.own.Discard()
		time.Sleep(rand.N(longestPause))
	}
}

// finishMeasuring gives the zombies time to be reaped, finds the culprits, and judges again. These steps are
// slow, so they run only once for each check.
func (c *checker) finishMeasuring() {
	if c.found.Err != nil {
		return
	}
	tolerated := c.MaxZombies
	if tolerated == Off {
		tolerated = measure.AnyNumber
	}
	// Zombies may be the evidence that this container is blamed on. Then they get their time to be reaped,
	// even if they are fewer than MaxZombies.
	if c.failsForPIDs() {
		tolerated = min(tolerated, max(0, judge.LeastEvidence-1-c.found.Orphaned-c.found.Stayed))
	}
	c.own.SettleZombies(&c.found, tolerated)
	c.own.FindCulprits(&c.found)
	c.judge()

	log.Infof("read %d processes; this container has %d tasks, %d of them zombies", c.own.Processes(), c.found.Tasks, c.found.Zombies)
	for _, known := range c.found.Limits {
		log.Infof("%d tasks count against %s of %d", known.Tasks, wording.Setting(known.Source), known.Limit)
	}
}
