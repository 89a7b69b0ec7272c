package ending

import (
	"fmt"
	"slices"
	"time"

	"initbox/internal/log"
	"initbox/internal/origin"
	"initbox/internal/proc"
	"initbox/internal/procfs"
	"initbox/internal/threads"
)

// stuckJobs is the state of --stuck-after.
type stuckJobs struct {
	proc.Tracker
	// restarts, if set, reports whether a stuck job is to be cured by a restart. It may block.
	restarts func(workload string) bool
	// program is Known.Program.
	program string
	// interval is the pause between looks at the jobs, and passed is how much of it has gone.
	interval, passed time.Duration
	// warned says that the log has named something that cannot be read.
	warned bool
}

func newStuckJobs(limits Limits, env []string) stuckJobs {
	// The counters only rise, so a few looks see all the progress that many would.
	const looksPerLimit, longestInterval = 4, 30 * time.Second
	s := stuckJobs{Tracker: proc.Tracker{After: limits.StuckAfter}, interval: longestInterval}
	if s.After > 0 {
		s.interval = min(max(s.After/looksPerLimit, lookInterval), longestInterval)
	}
	if limits.RestartIfStuck != nil {
		s.restarts = func(workload string) bool { return limits.RestartIfStuck(workload, env) }
	}
	return s
}

// Restart is the cure for a stuck job that must outlive the process which waits for it.
type Restart struct {
	Reason string
	// Workload is that process. It is below our child if that is a shell or another init.
	Workload procfs.Process
}

// checkJobs begins to end the jobs that are stuck, or else returns the restart that they call for.
func (l *Limiter) checkJobs() (*Restart, error) {
	workload, stuck, err := l.findStuck()
	if err != nil || len(stuck) == 0 {
		return nil, err
	}
	why := fmt.Sprintf("has made no progress for %v while %v waited for it (--stuck-after)", l.stuck.After, workload)
	if !l.curesByRestart(workload.Name) {
		for _, job := range stuck {
			l.end(*job.Job[0], l.reportOnStuck(job, why))
		}
		return nil, nil
	}
	if l.stopping.Load() { // The stop is the restart, and the job must outlive the workload all the same.
		return nil, nil
	}
	top := stuck[0].Job[0]
	from, _ := l.origins.Of(top.PID) // If the origin cannot be read, the log leaves it out.
	return &Restart{fmt.Sprintf("stopping the workload, since %s %s", origin.Label(top.String(), from), why), *workload}, nil
}

// findStuck leaves out the jobs that are spared, or are being ended already.
func (l *Limiter) findStuck() (workload *procfs.Process, stuck []proc.StuckJob, err error) {
	passed := l.stuck.passed
	l.stuck.passed = 0
	jobs, err := l.findJobs()
	if err != nil || jobs.Workload == nil || l.isQuitting() {
		return nil, nil, err
	}
	stuck, unreadable := l.stuck.Look(l.fs, jobs, passed)
	stuck = slices.DeleteFunc(stuck, func(job proc.StuckJob) bool { return l.isEnding(*job.Job[0]) || job.IsSpared(l.mayBeSpared) })
	if l.fs.Failure != nil { // A process that was missed may be the one that makes progress.
		return nil, nil, l.fs.Failure
	}
	if unreadable != nil && !l.stuck.warned {
		l.stuck.warned = true
		log.Warnf("--stuck-after leaves alone what it cannot see: %v; it needs a kernel with /proc/PID/io, and the same user or CAP_SYS_PTRACE", unreadable)
	}
	return jobs.Workload, stuck, nil
}

// findJobs returns the zero Jobs if the workload has just ended.
func (l *Limiter) findJobs() (proc.Jobs, error) {
	all, err := proc.Descendants(l.fs, proc.Search{Root: l.init.PID, WithHidden: true, Skip: func(p procfs.Process) bool {
		return p.Zombie() || l.isQuitting()
	}})
	processes := make([]*procfs.Process, len(all))
	for i := range all {
		processes[i] = &all[i]
	}
	slices.SortFunc(processes, func(a, b *procfs.Process) int { return a.PID - b.PID })
	tree := proc.Link(processes)
	i := slices.IndexFunc(tree.Roots, func(p *procfs.Process) bool { return !l.isOrphan(*p) })
	if i < 0 {
		return proc.Jobs{}, err
	}
	return proc.FindJobs(l.fs, tree, tree.Roots[i], slices.Concat(tree.Roots[:i], tree.Roots[i+1:]), l.stuck.program), err
}

// curesByRestart is true when in doubt, since a restart is chosen where ending the job would do damage.
func (l *Limiter) curesByRestart(workload string) bool {
	if l.stuck.restarts == nil {
		return false
	}
	restarts, err := threads.Do(l.fs.Worker, func() (bool, error) { return l.stuck.restarts(workload), nil })
	return restarts || err != nil
}

func (l *Limiter) reportOnStuck(job proc.StuckJob, why string) func(procfs.Process, string, bool) {
	name := job.Job[0].Name
	return func(_ procfs.Process, who string, inherited bool) {
		if inherited {
			log.Warnf("ending %s, which came from a stuck %s (--stuck-after)", who, name)
			return
		}
		l.ended.Stuck.Add(1)
		log.Warnf("ending %s, which %s", who, why)
	}
}
