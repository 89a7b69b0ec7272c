package measure

import (
	"cmp"
	"slices"
	"time"

	"initbox/internal/proc"
	"initbox/internal/procfs"
	"initbox/internal/text"
)

// mostJobs is how many orphans are looked at, and as many children of the workload. A probe has only one second.
const mostJobs = 1000

// blockingOrphans returns the orphans that are stuck, the oldest first. The watchdog compares its checks. A probe
// has no earlier check, so it watches the old orphans for a moment.
func (o *Own) blockingOrphans(origins *origins) (blocking []BlockingOrphan) {
	a := &o.analysis
	jobs, anyAwaited := a.jobs(o.IsProbe)
	var stuck []proc.StuckJob
	switch {
	case !anyAwaited:
		o.tracker = proc.Tracker{}
	case o.IsProbe:
		stuck = watchBriefly(o.FS, jobs)
	default:
		o.tracker.After = cmp.Or(o.MinAge, DefaultOldAge)
		stuck, _ = o.tracker.Look(o.FS, jobs, o.Paused) // What cannot be read gets no warning.
	}
	for _, job := range stuck {
		top := job.Job[0]
		isKept := job.IsSpared(func(p procfs.Process) bool { return p.HasName(a.known.Keep...) })
		if slices.Contains(a.orphans, top) && !isKept {
			blocking = append(blocking, BlockingOrphan{
				Orphan: origins.name(top), Age: a.ages.of(top), StuckFor: job.For,
				Reader: Named{PID: jobs.Workload.PID, Name: text.Printable(jobs.Workload.Name)},
			})
		}
	}
	return LargestFirst(blocking, func(b BlockingOrphan) int { return int(b.Age) })
}

// jobs returns the workload's jobs, if it waits for an orphan. Most checks end here, after a few reads.
func (a *analysis) jobs(onlyOldOrphans bool) (jobs proc.Jobs, anyAwaited bool) {
	orphans := slices.DeleteFunc(slices.Clone(a.orphans), func(p *procfs.Process) bool { return onlyOldOrphans && !a.ages.hasStayed(p) })
	if len(orphans) == 0 {
		return jobs, false
	}
	workload := a.mains[min(1, len(a.mains)-1)] // That of the outermost init, or else the first process.
	jobs = proc.FindJobs(a.snapshot.fs, a.tree, workload, orphans[:min(len(orphans), mostJobs)], a.known.Program)
	jobs.Children = jobs.Children[:min(len(jobs.Children), mostJobs)]
	return jobs, proc.Jobs{Workload: jobs.Workload, Orphans: jobs.Orphans}.AreAwaited(a.snapshot.fs)
}

func watchBriefly(fs *procfs.FS, jobs proc.Jobs) []proc.StuckJob {
	tracker := proc.Tracker{After: settleTime}
	_, _ = tracker.Look(fs, jobs, 0) // What cannot be read gets no warning.
	time.Sleep(settleTime)
	for _, p := range slices.Concat(slices.Concat(jobs.Children, jobs.Orphans)...) {
		if now, err := fs.Process(p.PID); err == nil && proc.Identify(now) == proc.Identify(*p) {
			*p = now
		}
	}
	stuck, _ := tracker.Look(fs, jobs, settleTime)
	return stuck
}
