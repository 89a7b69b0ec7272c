// Package healthz measures how close a container is to running out of PIDs, judges that against
// thresholds, and names who is to blame.
package healthz

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"initbox/healthz/internal/trial"
	"initbox/internal/cgroup"
	"initbox/internal/endpoint"
	"initbox/internal/procfs"
	"initbox/internal/self"
)

const (
	// Off disables a threshold.
	Off = -1
	// Auto makes MinFreePIDs 32, or a tenth of a known limit if that is less.
	Auto = -2
	// MostFreePIDs is the highest MinFreePIDs.
	MostFreePIDs = trial.Most
)

// Options are the thresholds. Start from Defaults.
type Options struct {
	// MaxZombies is how many zombies may linger.
	MaxZombies int
	// MaxPIDPercent is how much of the tightest known limit may be in use.
	MaxPIDPercent float64
	// PIDLimit declares a limit that the container cannot see.
	PIDLimit int
	// MaxPIDs is how many tasks the container may use.
	MaxPIDs int
	// MinFreePIDs is how many more tasks it must be possible to create.
	MinFreePIDs int
	// URLs must each answer a GET with a status from 200 to 399 within HTTPTimeout.
	URLs        []string
	HTTPTimeout time.Duration
}

// Defaults returns the thresholds that suit most containers.
func Defaults() Options {
	return Options{
		MaxZombies: 100, MaxPIDPercent: 80, PIDLimit: Off, MaxPIDs: Off, MinFreePIDs: Auto,
		HTTPTimeout: 800 * time.Millisecond, // kubelet gives a probe one second.
	}
}

// probeName marks a process whose threads are no part of the workload.
const probeName = "initbox-health"

// Probe checks once, in a process that exists for nothing else.
func Probe(options Options) (Report, error) {
	self.Rename(probeName)
	c, err := newChecker(options, &procfs.FS{KeepThread: true})
	if err != nil {
		return Report{}, err
	}
	c.isProbe = true
	c.check()
	return c.report(), nil
}

// Watch returns the check for a watchdog. It starts no goroutine, so it works when no PID is free.
// While all is well it allocates nothing, since the first collection alone would cost 500 kB.
func Watch(options Options) (check func() error, err error) {
	c, err := newChecker(options, &procfs.FS{})
	if err != nil {
		return nil, err
	}
	if _, err := c.fs.OwnPID(); err != nil {
		return nil, errors.New("cannot watch: " + noProc)
	}
	return func() error {
		if c.check(); len(c.failures) > 0 {
			return errors.New(strings.Join(c.report().Failures, " | "))
		}
		return nil
	}, nil
}

const noProc = "/proc cannot be read, so processes cannot be counted; mount it in the container"

// checker holds what does not change, and what the last check found in buffers for the next.
type checker struct {
	Options
	isProbe bool
	fs      *procfs.FS
	cgroup  cgroup.Cgroup
	// userLimit is RLIMIT_NPROC, or Off.
	userLimit int
	turn      turn
	client    *endpoint.Client

	census
	// tasks are this container's, and limits the state of each one that is known to apply.
	tasks    int
	limits   []usage
	users    []user
	answers  []endpoint.Result
	failures []string
}

func newChecker(options Options, fs *procfs.FS) (*checker, error) {
	var targets []endpoint.Target
	for _, url := range options.URLs {
		target, err := endpoint.ParseURL(url)
		if err != nil {
			return nil, fmt.Errorf("cannot use a URL: %w", err)
		}
		targets = append(targets, target)
	}
	return &checker{
		Options: options, fs: fs, cgroup: cgroup.Find(fs), userLimit: findUserLimit(fs), turn: newTurn(fs),
		client: endpoint.NewClient(targets, endpoint.InHosts, options.HTTPTimeout), census: census{inContainer: map[int]bool{}},
	}, nil
}

func (c *checker) check() {
	c.failures, c.users = nil, nil
	c.client.Start()
	if err := c.takeCensus(); err != nil {
		c.fail("%s (%v)", noProc, err)
	} else {
		problems := c.checkPIDs() // While the zombies get their time to be reaped.
		c.checkZombies()
		c.blameFor(problems)
	}
	c.answers = c.client.Wait()
	for _, answer := range c.answers {
		const advice = "look at that server's log"
		if answer.Err != nil {
			c.fail("GET %s: %v; %s", shortURL(answer), answer.Err, advice)
		} else if answer.Status < 200 || answer.Status > 399 {
			c.fail("GET %s: status %d (need 200 to 399); %s", shortURL(answer), answer.Status, advice)
		}
	}
}

func (c *checker) fail(format string, args ...any) {
	c.failures = append(c.failures, fmt.Sprintf(format, args...))
}
