// Package healthz measures how close a container is to running out of PIDs, judges that against
// thresholds, and names who is to blame.
package healthz

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"initbox/internal/cgroup"
	"initbox/internal/httpget"
	"initbox/internal/procfs"
	"initbox/internal/self"
	"initbox/internal/values"
)

const (
	// Off disables a threshold.
	Off = values.Off
	// Auto, as MinFreePIDs, is 32, or a tenth of a known limit if that is less.
	Auto = -2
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
	return c.check(), nil
}

// Watch returns the check for a watchdog. It starts no goroutine, so it works when no PID is free.
func Watch(options Options) (check func() error, err error) {
	c, err := newChecker(options, &procfs.FS{})
	if err != nil {
		return nil, err
	}
	if _, err := c.fs.OwnPID(); err != nil {
		return nil, errors.New("cannot watch: " + noProc)
	}
	return func() error {
		if report := c.check(); !report.Healthy {
			return errors.New(strings.Join(report.Failures, " | "))
		}
		return nil
	}, nil
}

const noProc = "/proc cannot be read, so processes cannot be counted; mount it in the container"

type checker struct {
	Options
	fs        *procfs.FS
	cgroup    cgroup.Cgroup
	targets   []httpget.Target
	userLimit int
	isProbe   bool
}

func newChecker(options Options, fs *procfs.FS) (*checker, error) {
	c := &checker{Options: options, fs: fs, cgroup: cgroup.Find(fs), userLimit: findUserLimit(fs)}
	for _, url := range options.URLs {
		target, err := httpget.Parse(url)
		if err != nil {
			return nil, fmt.Errorf("cannot use a URL: %w", err)
		}
		c.targets = append(c.targets, target)
	}
	return c, nil
}

func (c *checker) check() Report {
	report := Report{Failures: []string{}, Zombies: zombies{Parents: []parent{}}}
	answers := httpget.Start(c.targets, c.HTTPTimeout)
	if census, err := c.takeCensus(); err != nil {
		report.fail("%s (%v)", noProc, err)
	} else {
		c.checkZombies(&report, census)
		c.checkPIDs(&report, census)
	}
	for _, answer := range answers() {
		report.addAnswer(answer)
	}
	report.finish()
	return report
}
