package proc

import (
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
)

// Job is an orphan or a child of the workload, with its descendants. Each parent comes before its children.
type Job []*procfs.Process

// Jobs are a workload, and all that it may be waiting for.
type Jobs struct {
	Workload          *procfs.Process
	Children, Orphans []Job
}

// FindJobs divides up a tree. If the workload is only an init or a shell in front of the real one, the real one
// takes its place. program is Known.Program.
func FindJobs(fs *procfs.FS, tree Tree, workload *procfs.Process, orphans []*procfs.Process, program string) Jobs {
	for children := tree.Children[workload.PID]; len(children) > 0; children = tree.Children[workload.PID] {
		var next *procfs.Process
		named := slices.IndexFunc(children, func(p *procfs.Process) bool { return program != "" && p.HasName(program) })
		isInit, _ := RecognizeInit(fs, *workload)
		switch {
		case isInit && !IsSupervisor(workload.Name):
			next = NewInit(fs, *workload, Known{}).Workload(children)
			orphans = slices.Concat(orphans, slices.DeleteFunc(slices.Clone(children), func(p *procfs.Process) bool { return p == next }))
		case named >= 0 && !workload.HasName(program):
			next = children[named]
		case len(children) == 1 && isIdleShell(fs, *workload):
			next = children[0]
		default:
			return Jobs{workload, tree.jobs(children), tree.jobs(orphans)}
		}
		workload = next
	}
	return Jobs{Workload: workload, Orphans: tree.jobs(orphans)}
}

func (t Tree) jobs(tops []*procfs.Process) []Job {
	jobs := make([]Job, len(tops))
	for i, top := range tops {
		t.Walk(top, func(p *procfs.Process) { jobs[i] = append(jobs[i], p) })
	}
	return jobs
}

// isIdleShell reports whether p is a shell that reads no pipe of its own, and so waits only for its child's exit.
func isIdleShell(fs *procfs.FS, p procfs.Process) bool {
	executable, _ := fs.Executable(p.PID)
	if !slices.Contains([]string{"sh", "ash", "bash", "busybox", "dash", "ksh", "zsh"}, path.Base(executable)) {
		return false
	}
	pipes, _ := ownFiles(fs, p, streamsOf(fs, p.Parent), unix.S_IFIFO)
	return len(pipes.Inputs()) == 0
}

// streamsOf returns the files behind the three standard streams of a process.
func streamsOf(fs *procfs.FS, pid int) (streams [3]procfs.File) {
	for fd := range streams {
		streams[fd], _ = fs.File(pid, fd) // A stream may be closed.
	}
	return streams
}

// ownFiles returns the descriptors that p has on files of some types, but for the streams that it has inherited.
func ownFiles(fs *procfs.FS, p procfs.Process, inherited [3]procfs.File, types ...uint32) (OpenFiles, error) {
	return fs.OpenFiles(p.PID, allDescriptors, func(f procfs.File) bool {
		return slices.Contains(types, f.Type) && !slices.Contains(inherited[:], f)
	})
}
