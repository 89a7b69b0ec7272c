// Package protocol is what the tests and the actor tell each other, as JSON.
package protocol

import "time"

// SetupVariable carries a Setup to the actor.
const SetupVariable = "ACTOR_SETUP"

// Setup is what the actor does to a new namespace before it becomes the command under test.
type Setup struct {
	// Cgroup is the directory of the cgroup to join.
	Cgroup string
	// NoProc leaves /proc empty, and HostProc leaves it that of the parent PID namespace.
	NoProc, HostProc bool
	// ProcOptions are for the mount of /proc, such as hidepid=2.
	ProcOptions string
	Mounts      []Mount
	// Root is a directory to make the root, with /proc mounted in it.
	Root string
	// ReadOnly leaves no writable directory.
	ReadOnly bool
	// UID, unless it is 0, is the user and group to become.
	UID int
	// Ambient are the capabilities that this user keeps.
	Ambient []int
	// DropCapabilities are taken from the bounding set.
	DropCapabilities []int
	Limits           map[int]uint64
	// Ignore and Block are signals, and Close descriptors.
	Ignore, Block, Close []int
	// DenyCalls are system calls that a seccomp filter answers with ENOSYS.
	DenyCalls []uint32
}

// Mount is the arguments of mount(2).
type Mount struct {
	Source, Target, Type string
	Flags                uintptr
	Data                 string
}

// Request asks a serving actor to take a Step, or else to make a Call.
type Request struct {
	Step string
	Call Call
}

// Call runs a command as Argo CD's plugin server does: in a process group of its own, with both
// outputs read through pipes until they close, and a wait for that one child alone.
type Call struct {
	Args, Env []string
	Stdin     string
	// Kill are sent once the command has written "ready" to standard error.
	Kill []Kill
	// Patience, unless it is 0, is how long the pipes may stay open after the child has ended.
	Patience time.Duration
}

// Kill is a signal for the child, or for its process group.
type Kill struct {
	Signal int
	Group  bool
}

// Result is the outcome of a command.
type Result struct {
	// Status is 128+n for a death by signal n.
	Status         int
	Stdout, Stderr string
	// Hung says that Call.Patience ran out.
	Hung bool
	// Took and CPU, which includes the children, are for the benchmark.
	Took, CPU time.Duration
}
