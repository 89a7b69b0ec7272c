package proc

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
)

// pipeline is the jobs that pipes join. They are judged together, since an idle one may be waiting for a busy one.
type pipeline []pipedJob

// pipedJob is a job with its pipes and sockets.
type pipedJob struct {
	Job
	files OpenFiles
	// awaited are the job's descriptors on the pipes that the workload reads.
	awaited []heldEnd
}

// heldEnd is a descriptor of a process.
type heldEnd struct {
	holder *procfs.Process
	fd     int
}

// AreAwaited reports whether the workload waits for any of the jobs.
func (j Jobs) AreAwaited(fs *procfs.FS) bool {
	awaited, _ := j.awaitedPipelines(fs)
	return len(awaited) > 0
}

// awaitedPipelines returns the pipelines that write to a pipe which the workload reads. A pipeline that the
// workload feeds too, such as "git cat-file --batch", is left out: it may be idle for lack of a request.
func (j Jobs) awaitedPipelines(fs *procfs.FS) ([]pipeline, error) {
	streams := streamsOf(fs, j.Workload.Parent)
	own, err := ownFiles(fs, *j.Workload, streams, unix.S_IFIFO)
	// A process that is exiting denies access too.
	if err == unix.EACCES && !isGoing(fs, *j.Workload) {
		return nil, fmt.Errorf("cannot see the pipes of %v: %w", j.Workload, err)
	}
	reads, feeds, all := setOf(own.Inputs()), setOf(own.Outputs()), setOf(own)
	if len(reads) == 0 {
		return nil, nil
	}
	var jobs []pipedJob
	for _, job := range slices.Concat(j.Children, j.Orphans) {
		jobs = append(jobs, readPipes(fs, job, streams, reads))
	}
	// Each job may inherit a pipe that the workload can write to itself, so such a pipe joins nothing.
	joins := func(f procfs.OpenFile) bool {
		return f.Type == unix.S_IFIFO && f.Write && (reads[f.File] || !all[f.File])
	}
	return slices.DeleteFunc(join(jobs, joins), func(p pipeline) bool {
		isAwaited := slices.ContainsFunc(p, func(job pipedJob) bool { return len(job.awaited) > 0 })
		return !isAwaited || p.has(func(f procfs.OpenFile) bool { return f.Read && feeds[f.File] })
	}), nil
}

func readPipes(fs *procfs.FS, job Job, streams [3]procfs.File, workloadReads map[procfs.File]bool) pipedJob {
	piped := pipedJob{Job: job}
	for _, p := range job {
		files, _ := ownFiles(fs, *p, streams, unix.S_IFIFO, unix.S_IFSOCK) // If these are hidden, so are the counters.
		for _, f := range files {
			if workloadReads[f.File] && !f.Write { // A shell's children inherit its read ends, and do not use them.
				continue
			}
			piped.files = append(piped.files, f)
			if workloadReads[f.File] {
				piped.awaited = append(piped.awaited, heldEnd{p, f.FD})
			}
		}
	}
	return piped
}

// join groups the jobs that share a file, if joins picks any job's descriptor on that file.
func join(jobs []pipedJob, joins func(procfs.OpenFile) bool) (pipelines []pipeline) {
	sharers, joining := map[procfs.File][]int{}, map[procfs.File]bool{}
	for i, job := range jobs {
		for _, f := range job.files {
			sharers[f.File] = append(sharers[f.File], i)
			joining[f.File] = joining[f.File] || joins(f)
		}
	}
	taken := make([]bool, len(jobs))
	var grow func(p pipeline, i int) pipeline
	grow = func(p pipeline, i int) pipeline {
		if taken[i] {
			return p
		}
		taken[i] = true
		p = append(p, jobs[i])
		for _, f := range jobs[i].files {
			if joining[f.File] {
				joining[f.File] = false
				for _, other := range sharers[f.File] {
					p = grow(p, other)
				}
			}
		}
		return p
	}
	for i := range jobs {
		if !taken[i] {
			pipelines = append(pipelines, grow(nil, i))
		}
	}
	return pipelines
}

func (p pipeline) has(matches func(procfs.OpenFile) bool) bool {
	return slices.ContainsFunc(p, func(job pipedJob) bool { return slices.ContainsFunc(job.files, matches) })
}

func (p pipeline) processes() (all []*procfs.Process) {
	for _, job := range p {
		all = append(all, job.Job...)
	}
	return all
}

// mayBeBlocked reports whether a pipe to the workload is full. The workload is then not reading it.
func (p pipeline) mayBeBlocked(fs *procfs.FS) bool {
	for _, job := range p {
		for _, end := range job.awaited {
			if events, _ := fs.PollPipe(end.holder.PID, end.fd); events != unix.POLLOUT {
				return true
			}
		}
	}
	return false
}
