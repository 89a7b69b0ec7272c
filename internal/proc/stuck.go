package proc

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"initbox/internal/procfs"
)

// StuckJob is a job that the workload has been waiting for, and that has made no progress.
type StuckJob struct {
	Job
	// awaited are the job's descriptors on the pipes that the workload reads.
	awaited []heldEnd
	// For is how long the job has been stuck.
	For time.Duration
}

// Tracker is the one definition of a stuck job. It compares each look at the jobs with the earlier ones.
type Tracker struct {
	// After is how long a job must be awaited, and make no progress.
	After time.Duration
	// stretches has an entry for each pipeline that the last look has found awaited. The key names the
	// pipeline's processes, so a process that joins or leaves begins a new stretch.
	stretches map[string]stretch
}

// stretch is a time without progress.
type stretch struct {
	length time.Duration
	// baseline is renewed each time that After has passed, so that a trickle never adds up to progress.
	baseline    counters
	baselineAge time.Duration
}

// Look returns the jobs that are stuck. passed is the time since the last look, as Unfrozen counts it.
// What cannot be read counts as progress, and the error says what that was.
func (t *Tracker) Look(fs *procfs.FS, jobs Jobs, passed time.Duration) (stuck []StuckJob, unreadable error) {
	earlier := t.stretches
	t.stretches = map[string]stretch{}
	pipelines, unreadable := jobs.awaitedPipelines(fs)
	for _, p := range pipelines {
		processes := p.processes()
		now, err := readCounters(fs, processes)
		if err != nil {
			if !slices.ContainsFunc(processes, func(p *procfs.Process) bool { return isGoing(fs, *p) }) {
				unreadable = cmp.Or(unreadable, err)
			}
			continue
		}
		key := keyOf(processes)
		s, goesOn := earlier[key]
		s.length += passed
		s.baselineAge += passed
		if !goesOn || now.showProgress(s.baseline, t.After, p.has(isSocket)) || s.length >= t.After && p.mayBeBlocked(fs) {
			s = stretch{baseline: now}
		}
		if s.baselineAge >= t.After {
			s.baseline, s.baselineAge = now, 0
		}
		t.stretches[key] = s
		// Under a tight CPU limit, a busy process may get next to no CPU.
		wantsCPU := slices.ContainsFunc(processes, func(p *procfs.Process) bool { return p.State == 'R' })
		if s.length >= t.After && !wantsCPU {
			stuck = append(stuck, p.stuckJobs(s.length)...)
		}
	}
	return stuck, unreadable
}

// isGoing reports whether p has exited or is doing so, and has thereby hidden its files.
func isGoing(fs *procfs.FS, p procfs.Process) bool {
	now, err := fs.Process(p.PID)
	return err != nil && !p.Unseen() || now.Dying || now.Zombie()
}

func keyOf(processes []*procfs.Process) string {
	var key []byte
	for _, p := range processes {
		key = fmt.Appendf(key, "%d:%d ", p.PID, p.Started)
	}
	return string(key)
}

// stuckJobs returns the jobs that keep the workload waiting. The other jobs of the pipeline need no cure.
func (p pipeline) stuckJobs(length time.Duration) (stuck []StuckJob) {
	for _, job := range p {
		if len(job.awaited) > 0 {
			stuck = append(stuck, StuckJob{job.Job, job.awaited, length})
		}
	}
	return stuck
}

// IsSpared reports whether spares picks each process that holds a pipe to the workload, or a process above it.
// Ending the rest would cure nothing.
func (j StuckJob) IsSpared(spares func(procfs.Process) bool) bool {
	spared := map[int]bool{}
	for _, p := range j.Job {
		spared[p.PID] = spared[p.Parent] || spares(*p)
	}
	return !slices.ContainsFunc(j.awaited, func(end heldEnd) bool { return !spared[end.holder.PID] })
}

// Unfrozen returns how much of a pause between two looks counts. The container may have been frozen for all
// of a pause that took longer than planned, and a frozen job can make no progress.
func Unfrozen(planned, took time.Duration) time.Duration {
	const leeway = 250 * time.Millisecond
	if took > planned+leeway {
		return 0
	}
	return took
}
