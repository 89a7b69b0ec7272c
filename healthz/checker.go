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
	"initbox/internal/endpoint"
	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/internal/sys"
	"initbox/internal/threads"
)

// checker has the container that it runs in measured and judged, and its servers asked, again and again.
type checker struct {
	Options
	own     measure.Own
	targets []endpoint.Target
	client  *endpoint.Client

	found measure.Container
	// answers are those of the URLs, and connections those of the addresses.
	answers, connections []endpoint.Result
	findings             []judge.Finding
}

func newChecker(options Options, fs *procfs.FS) (*checker, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	options.MinAge = max(0, options.MinAge)
	if options.HTTPTimeout <= 0 {
		options.HTTPTimeout = Defaults().HTTPTimeout
	}
	targets, err := options.targets()
	return &checker{
		Options: options, targets: targets, client: endpoint.NewClient(targets, endpoint.InHosts, options.HTTPTimeout),
		own: measure.Own{
			FS: fs, MinAge: options.MinAge, PIDLimit: options.PIDLimit, Origin: options.Origin,
			UserLimit: measure.FindUserLimit, TryTasks: options.trial(sys.OnGVisor(), threads.TryTasks),
		},
	}, err
}

// trial returns try, with errors that fit into a note. On gVisor each task takes PIDs of the host, and
// with the ptrace platform the whole sandbox ends when the host refuses one. So there Auto does not try.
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
	c.client.Start()
	c.measurePIDs() // While the zombies get their time to be reaped.
	c.finishMeasuring()
	results := c.client.Wait()
	c.answers, c.connections = results[:len(c.URLs)], results[len(c.URLs):]
	c.findings = slices.Concat(c.findings, judge.Answers(judge.HTTP, c.answers), judge.Answers(judge.Connect, c.connections))
	c.own.Remember(&c.found, slices.ContainsFunc(c.findings, judge.Finding.IsShortage), c.thresholds().Need(&c.found))
}

// glance is a check that only reads: it takes no PID, and asks no server.
func (c *checker) glance() {
	c.found = c.own.Measure(nil)
	c.judge()
	c.finishMeasuring()
}

func (c *checker) judge() { c.findings = c.thresholds().Judge(&c.found) }

func (c *checker) failsForPIDs() bool {
	return slices.ContainsFunc(c.findings, judge.Finding.FailsForPIDs)
}

// measurePIDs measures until PIDs are not short, or seem to stay so.
func (c *checker) measurePIDs() {
	// A probe that has only just started, or that runs in another container of the pod, can fail
	// us for a moment. So a failure must repeat, as far as kubelet's one second allows.
	const attempts, budget, longestPause = 3, 300 * time.Millisecond, 60 * time.Millisecond
	for attempt, began := 1, time.Now(); ; attempt++ {
		c.found = c.own.Measure(c.thresholds().Need)
		c.judge()
		if !c.failsForPIDs() || attempt == attempts || time.Since(began) > budget {
			return
		}
		c.own.Discard()
		time.Sleep(rand.N(longestPause))
	}
}

// finishMeasuring does what takes time, once for each check, and judges again.
func (c *checker) finishMeasuring() {
	if c.found.Err != nil {
		return
	}
	tolerated := c.MaxZombies
	if tolerated == Off {
		tolerated = measure.AnyNumber
	}
	if c.failsForPIDs() { // They may be why this container is blamed.
		tolerated = min(tolerated, max(0, judge.Pile-1-c.found.Orphaned-c.found.Stayed))
	}
	c.own.SettleZombies(&c.found, tolerated)
	c.own.FindCulprits(&c.found)
	c.judge()

	log.Infof("read %d processes; this container has %d tasks, %d of them zombies", c.own.Processes(), c.found.Tasks, c.found.Zombies)
	for _, known := range c.found.Limits {
		log.Infof("%d tasks count against %s of %d", known.Tasks, wording.Setting(known.Source), known.Limit)
	}
}
