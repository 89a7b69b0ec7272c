package measure

import (
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
	"initbox/internal/sys"
)

// settleTime is how long a parent has to reap a zombie before the zombie counts as lingering.
const settleTime = 100 * time.Millisecond

// snapshot is one pass over /proc.
type snapshot struct {
	fs *procfs.FS
	// isProbe says that this process exists only to measure. The snapshot leaves it out.
	isProbe bool

	pids []int
	// ownPID is our PID as this /proc numbers it, or 0 if this /proc does not show us.
	ownPID int
	// live and zombies are the processes of every container in view, in the order of their PIDs.
	live, zombies []procfs.Process
	// denied counts the processes that we may not read.
	denied       int
	began, ended time.Time
	// seen[i] is how long after began zombies[i] was read.
	seen []time.Duration
	// nativePIDs says that /proc numbers processes as our system calls do.
	nativePIDs bool
}

// take reads /proc again, and reuses the memory of the last snapshot.
func (s *snapshot) take(ownPID int) (err error) {
	*s = snapshot{fs: s.fs, isProbe: s.isProbe, ownPID: ownPID, began: time.Now(), live: s.live[:0], zombies: s.zombies[:0], seen: s.seen[:0]}
	s.pids, err = s.fs.PIDs()
	if err != nil {
		return err
	}
	slices.Sort(s.pids)
	s.nativePIDs = s.ownPID == os.Getpid() && s.fs.Root == ""
	if s.isProbe {
		s.pids = slices.DeleteFunc(s.pids, func(pid int) bool { return pid == s.ownPID })
	}
	s.reserve(len(s.pids))
	err = s.read()
	s.ended = time.Now()
	return err
}

func (s *snapshot) read() error {
	for _, pid := range s.pids {
		p, err := s.fs.Process(pid)
		switch {
		case sys.OutOfDescriptors(err):
			return err
		case err == unix.EPERM, err == unix.EACCES:
			s.denied++
		case err != nil: // The process has gone.
		case p.Zombie():
			s.zombies = append(s.zombies, p)
			s.seen = append(s.seen, time.Since(s.began))
		default:
			s.live = append(s.live, p)
		}
	}
	return nil
}

// reserve sizes the lists in one step, since growing them by appends would leave several times their size
// as garbage. It lets go of lists that an earlier burst of processes has made far too large.
func (s *snapshot) reserve(processes int) {
	const slack = 100
	if cap(s.live) > 2*processes+slack {
		s.live, s.zombies, s.seen = nil, nil, nil
	}
	s.live = slices.Grow(s.live, processes)
	s.zombies = slices.Grow(s.zombies, processes)
	s.seen = slices.Grow(s.seen, processes)
}

// find returns the live process with a PID, or false and a placeholder that a report can name.
func (s *snapshot) find(pid int) (procfs.Process, bool) {
	if i, found := slices.BinarySearchFunc(s.live, pid, hasPID); found {
		return s.live[i], true
	}
	return procfs.Process{PID: pid, Name: "(not visible)"}, false
}

func hasPID(p procfs.Process, pid int) int { return p.PID - pid }

// lingering returns the zombies that are still there settleTime after they were seen. It stops waiting
// once no more than tolerated are left, since the verdict cannot change then.
func (s *snapshot) lingering(zombies []procfs.Process, tolerated int) []procfs.Process {
	if len(zombies) <= tolerated {
		return zombies
	}
	// crossed is when the snapshot had seen one zombie more than is tolerated.
	var crossed time.Duration
	for _, zombie := range zombies[:tolerated+1] {
		i, _ := slices.BinarySearchFunc(s.zombies, zombie.PID, hasPID)
		crossed = max(crossed, s.seen[i])
	}
	// The first wait covers only the zombies seen until then. If no zombie has gone after it, too many
	// linger, and the second wait, which covers all, is not needed.
	for _, seen := range []time.Time{s.began.Add(crossed), s.ended} {
		before := len(zombies)
		time.Sleep(time.Until(seen.Add(settleTime)))
		zombies = slices.DeleteFunc(zombies, s.gone)
		if len(zombies) == before || len(zombies) <= tolerated {
			break
		}
	}
	return zombies
}

// gone reports whether a zombie has been reaped since it was seen.
func (s *snapshot) gone(p procfs.Process) bool {
	if s.nativePIDs { // Far cheaper than a look into /proc.
		_, err := unix.Getsid(p.PID)
		return err == unix.ESRCH
	}
	_, err := s.fs.Process(p.PID)
	return err != nil
}
