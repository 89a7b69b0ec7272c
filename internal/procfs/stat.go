package procfs

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// NameLength is how much of a process's name the kernel keeps.
const NameLength = 15

// Process is what initbox uses of /proc/PID/stat.
type Process struct {
	PID, Parent, Group, Session int
	Name                        string
	State                       byte
	Threads                     int
	// Started, in clock ticks since boot, tells a process from a later one with its PID.
	Started int
	// CPU is the clock ticks that the process has run for.
	CPU int
	// MemoryFaults count the pages that the process has begun to use, and DiskFaults those that it has waited for.
	MemoryFaults, DiskFaults int
	// ChildFaults are the page faults of the children that the process has reaped, so each such child adds some.
	ChildFaults int
	// OnlyForked says that the process has made no exec since its fork.
	OnlyForked bool
	// IgnoresTerm says that SIGTERM has no effect on the process, and TakesTerm that it catches or blocks SIGTERM.
	IgnoresTerm, TakesTerm bool
	// Dying says that the process is exiting or has had a fatal signal, and runs none of its own code again.
	Dying bool
}

// Unseen reports whether p is known only by its PID, since /proc is missing or hides it.
func (p Process) Unseen() bool { return p.State == 0 }

// Zombie reports whether p is dead and waits to be reaped. A live process whose main thread has
// exited shows the same state, but has other threads.
func (p Process) Zombie() bool { return p.State == 'Z' && p.Threads <= 1 }

// HasName reports whether p has one of names, each cut to the length that the kernel keeps.
func (p Process) HasName(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return p.Name == name[:min(len(name), NameLength)] })
}

func (p Process) String() string {
	switch {
	case p.PID <= 0: // It stands for processes that cannot be named.
		return p.Name
	case p.Name == "":
		return fmt.Sprint("PID ", p.PID)
	}
	return fmt.Sprintf("PID %d %s", p.PID, p.Name)
}

// Process reads /proc/PID/stat.
func (fs *FS) Process(pid int) (Process, error) {
	line, err := fs.read(fs.pathOf(pid, "/stat"), inOnePiece)
	if err != nil {
		return Process{}, err
	}
	return parseStat(line)
}

var errBadStat = errors.New("malformed stat file")

func parseStat(line []byte) (Process, error) {
	// A name may hold any bytes, parentheses too, so it ends at the last of them.
	nameStart, nameEnd := bytes.Index(line, []byte(" (")), bytes.LastIndex(line, []byte(") "))
	if nameStart < 0 || nameEnd < nameStart {
		return Process{}, errBadStat
	}
	// The fields are numbered as in proc_pid_stat(5).
	const pid, state, parent, group, session, flags, threads, started = 1, 3, 4, 5, 6, 9, 20, 22
	const memoryFaults, childFaults, diskFaults, userTime, systemTime = 10, 11, 12, 14, 15
	const pending, blocked, ignored, caught = 31, 32, 33, 34
	const exiting, forkedWithoutExec, killed = 0x4, 0x40, 0x400 // PF_EXITING, PF_FORKNOEXEC and PF_SIGNALED.
	var fields [caught + 1][]byte
	fields[pid] = line[:nameStart]
	rest := line[nameEnd+2:]
	for i := state; i < len(fields); i++ {
		fields[i], rest, _ = bytes.Cut(rest, []byte{' '})
	}
	valid := len(fields[state]) == 1
	field := func(i int) int {
		n, ok := number(fields[i])
		valid = valid && ok
		return n
	}
	has := func(i int, sig unix.Signal) bool {
		signals, _ := number(fields[i])
		return signals>>(sig-1)&1 != 0
	}
	p := Process{
		PID: field(pid), Parent: field(parent), Group: field(group), Session: field(session),
		Threads: field(threads), Started: field(started),
		CPU:          field(userTime) + field(systemTime),
		MemoryFaults: field(memoryFaults), DiskFaults: field(diskFaults), ChildFaults: field(childFaults),
		OnlyForked:  field(flags)&forkedWithoutExec != 0,
		IgnoresTerm: has(ignored, unix.SIGTERM),
		TakesTerm:   has(caught, unix.SIGTERM) || has(blocked, unix.SIGTERM),
		// The kernel turns any fatal signal into a SIGKILL for each thread. The flags are only the main thread's.
		Dying: has(pending, unix.SIGKILL) || field(flags)&(exiting|killed) != 0 && field(threads) <= 1,
	}
	if !valid {
		return Process{}, errBadStat
	}
	p.Name = string(line[nameStart+2 : nameEnd])
	p.State = fields[state][0]
	return p, nil
}
