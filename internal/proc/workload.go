package proc

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
)

// Known is what an init knows of its own children, and what any other process has to guess.
type Known struct {
	// Workload is the workload's PID, or 0 if it is not known.
	Workload int
	// Earlier are the init's descendants from the moment before the workload started.
	Earlier []procfs.Process
	// Program, if set, is the name of the real workload, which may run below a shell.
	Program string
	// Keep names the processes that the user wants spared.
	Keep   []string
	Counts Counts
}

// Counts are what an init has done so far: the orphans that it has reaped, and what it has ended for
// --max-orphan-age, --max-age and --stuck-after.
type Counts struct{ Reaped, EndedAsOrphans, EndedByName, EndedAsStuck uint64 }

// Init is a process that starts one workload, and adopts orphans.
type Init struct {
	procfs.Process
	fs    *procfs.FS
	known Known
}

// OwnInit returns the calling process.
func OwnInit(fs *procfs.FS, known Known) Init {
	session, _ := unix.Getsid(0) // A process may always ask for its own.
	return NewInit(fs, procfs.Process{PID: os.Getpid(), Group: unix.Getpgrp(), Session: session}, known)
}

// NewInit takes the zero Known for any init but the calling process.
func NewInit(fs *procfs.FS, p procfs.Process, known Known) Init { return Init{p, fs, known} }

// MayBeWorkload is false only for a child that is surely an orphan. An init starts its workload in a
// process group of its own, or in the init's.
func (i Init) MayBeWorkload(child procfs.Process) bool {
	if i.known.Workload != 0 {
		return child.PID == i.known.Workload
	}
	return child.Group == child.PID || child.Group == i.Group
}

// Workload returns the likeliest workload among the init's children, of which there must be at least one.
//
// Older children come from hooks, or from the script that became the init. The workload is a new program,
// and mostly leads a group in the init's session. A daemon has only forked, or has left that session.
func (i Init) Workload(children []*procfs.Process) *procfs.Process {
	signs := []func(*procfs.Process) bool{
		func(p *procfs.Process) bool { return p.PID == i.known.Workload },
		func(p *procfs.Process) bool { return p.Group == p.PID && p.Session == i.Session && !p.OnlyForked },
		func(p *procfs.Process) bool { return p.Group == p.PID && !p.OnlyForked },
		func(*procfs.Process) bool { return true },
	}
	if i.sharesItsGroup() {
		signs = slices.Insert(signs, 1, func(p *procfs.Process) bool { return p.Group == i.Group && !p.OnlyForked })
	}
	oldestFirst := slices.SortedFunc(slices.Values(children), CompareStarts)
	for _, shows := range signs {
		for _, p := range oldestFirst {
			if shows(p) && i.MayBeWorkload(*p) && !i.ComesFromHook(*p) {
				return p
			}
		}
	}
	return oldestFirst[0]
}

// sharesItsGroup recognizes "dumb-init --single-child", the one init that gives its workload no group.
func (i Init) sharesItsGroup() bool {
	commandLine, _ := i.fs.CommandLine(i.PID)
	args := strings.Split(commandLine, "\x00")
	if path.Base(args[0]) != "dumb-init" {
		return false
	}
	for _, arg := range args[1:] {
		isRewrite := strings.Trim(arg, "0123456789") == ":"
		if arg == "--" || !strings.HasPrefix(arg, "-") && !isRewrite {
			break
		}
		if arg == "--single-child" || !strings.HasPrefix(arg, "--") && strings.Contains(arg, "c") {
			return true
		}
	}
	setsid, _ := i.fs.Variable(i.PID, "DUMB_INIT_SETSID")
	return setsid == "0"
}

// CompareStarts orders processes from the oldest to the youngest.
func CompareStarts(a, b *procfs.Process) int { return cmp.Or(a.Started-b.Started, a.PID-b.PID) }
