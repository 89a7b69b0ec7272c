package healthz

import (
	"time"

	"initbox/healthz/internal/judge"
	"initbox/healthz/internal/measure"
	"initbox/internal/threads"
)

const (
	// Off disables a threshold.
	Off = judge.Off
	// Auto makes MinFreePIDs 32, or a tenth of a known limit if that is less. Unlike a number, Auto
	// only warns when other containers hold the PIDs, and makes no trial on gVisor.
	Auto = judge.Auto
	// MostFreePIDs is the highest MinFreePIDs for which a trial is made.
	MostFreePIDs = threads.MostTasks
)

// Options are the thresholds. Start from [Defaults]: a threshold of 0 is taken at its word, and [Off]
// disables it. Only a MaxPIDs of 0, which no container could meet, counts as Off.
type Options struct {
	// MaxZombies is how many zombies may linger.
	MaxZombies int
	// MaxOrphans is how many live orphans may be older than both OrphanAge and MinAge. It is off unless OrphanAge is positive.
	MaxOrphans int
	OrphanAge  time.Duration
	// MaxPIDPercent is how much of the tightest known limit may be in use.
	MaxPIDPercent float64
	// PIDLimit, if it is positive, declares a limit that the container cannot see.
	PIDLimit int
	// MaxPIDs is how many tasks the container may use.
	MaxPIDs int
	// MinFreePIDs is how many more tasks it must be possible to create.
	MinFreePIDs int
	// URLs must each answer a GET with a status from 200 to 399 within HTTPTimeout.
	URLs []string
	// Headers, each "NAME: VALUE", are sent with each GET.
	Headers []string
	// Secrets are variables, by name, whose values are in URLs or Headers. A report has ${NAME} in place of each value.
	Secrets map[string]string
	// HTTPTimeout is the time limit for each of URLs and Addresses. Unless it is positive, the default applies.
	HTTPTimeout time.Duration
	// Addresses, each HOST:PORT or a Unix socket's path, must accept a connection within HTTPTimeout.
	Addresses []string
	// MinAge is how long after its start a process, dead or alive, is taken for work in progress.
	// Until then the process counts toward no threshold, and its PIDs count as free.
	MinAge time.Duration
	// Origin, if set, is the environment variable that says where a process came from. Its value
	// follows the name of a live culprit.
	Origin string
}

// normalized turns off each threshold that no container could meet, and replaces times that make no sense.
func (o Options) normalized() Options {
	if o.MaxZombies < 0 {
		o.MaxZombies = Off
	}
	if o.MaxOrphans < 0 || o.OrphanAge <= 0 {
		o.MaxOrphans = Off
	}
	if o.MaxPIDPercent < 0 {
		o.MaxPIDPercent = Off
	}
	if o.MaxPIDs <= 0 {
		o.MaxPIDs = Off
	}
	if o.HTTPTimeout <= 0 {
		o.HTTPTimeout = Defaults().HTTPTimeout
	}
	o.MinAge = max(0, o.MinAge)
	o.OrphanAge = max(o.OrphanAge, o.MinAge)
	return o
}

func (o Options) thresholds() judge.Thresholds {
	return judge.Thresholds{
		MaxZombies: o.MaxZombies, MaxOrphans: o.MaxOrphans,
		MaxPIDPercent: o.MaxPIDPercent, PIDLimit: o.PIDLimit, MaxPIDs: o.MaxPIDs, MinFreePIDs: o.MinFreePIDs,
	}
}

// Defaults returns the thresholds that suit most containers.
func Defaults() Options {
	return Options{
		MaxZombies: 100, MaxOrphans: 500, OrphanAge: measure.DefaultOldAge,
		MaxPIDPercent: 80, PIDLimit: Off, MaxPIDs: Off, MinFreePIDs: Auto,
		HTTPTimeout: 800 * time.Millisecond, // kubelet gives a probe one second.
	}
}
