package reaper

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
)

// Mode lets Run stand in for another init. The zero Mode is initbox itself.
type Mode struct {
	Like Init
	// Subreaper, WarnOfOrphans and ParentDeathSignal are tini's -s, -w and -p.
	Subreaper, WarnOfOrphans bool
	ParentDeathSignal        syscall.Signal
}

// Init names an init. Each one but Initbox leaves orphans to PID 1, and has statuses of its own for a
// failed start. With Options.GraceIsDefault, it also does not wait for what outlives the workload.
type Init int

const (
	// Initbox is "initbox init".
	Initbox Init = iota
	// Tini is tini 0.19.
	Tini
	// DumbInit gives the workload a session of its own, and sends SIGTERM to the workload's group at the end.
	DumbInit
	// DumbInitSingleChild is "dumb-init --single-child", which leaves the workload in our process group.
	DumbInitSingleChild
)

func (m Mode) adoptsOrphans() bool { return m.Like == Initbox || m.Subreaper }

func (m Mode) isDumbInit() bool { return m.Like == DumbInit || m.Like == DumbInitSingleChild }

// statusOfFailedStart takes an error that wraps the kernel's.
func (m Mode) statusOfFailedStart(err error) int {
	switch {
	case m.Like == Initbox:
		return exit.For(err)
	case m.isDumbInit():
		return 2
	case errors.Is(err, unix.ENOENT):
		return exit.NotFound
	case errors.Is(err, unix.EACCES):
		return exit.CannotRun
	}
	return 1
}
