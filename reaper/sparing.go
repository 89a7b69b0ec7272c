package reaper

import (
	"slices"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/internal/raw"
	"initbox/reaper/internal/gnupg"
	"initbox/reaper/internal/proctree"
)

// sparing decides which of a script's leftovers wrap lets live.
type sparing struct {
	*Reaper
	keep []string
	// script is never spared. It is 0 once that has ended.
	script int
	// strict spares nothing that holds one of streams, the caller's.
	strict  bool
	streams proctree.Streams
	caller  int
	// shared remembers which are GnuPG's daemons of a shared home, and told which the log has named.
	shared, told map[proctree.Identity]bool
}

func (r *Reaper) newSparing(keep []string, caller int) *sparing {
	s := &sparing{Reaper: r, keep: keep, caller: caller, shared: map[proctree.Identity]bool{}, told: map[proctree.Identity]bool{}}
	s.streams.Session, _ = unix.Getsid(0)
	for fd := range 3 {
		switch file := procfs.OwnFile(fd); {
		case file.Type == unix.S_IFCHR && !raw.IsTerminal(fd): // Every daemon holds /dev/null.
		case fd == unix.Stdin:
			s.streams.Read = append(s.streams.Read, file)
		default:
			s.streams.Written = append(s.streams.Written, file)
		}
	}
	return s
}

// divide takes a list with parents before their children.
func (s *sparing) divide(all []procfs.Process) (left, spared []procfs.Process) {
	isSpared := map[int]bool{}
	for _, p := range all {
		if isSpared[p.PID] = s.spares(p, isSpared[p.Parent]); isSpared[p.PID] {
			spared = append(spared, p)
		} else {
			left = append(left, p)
		}
	}
	return left, spared
}

func (s *sparing) spares(p procfs.Process, withParent bool) bool {
	why := "its parent is spared"
	switch {
	case s.isDenied(p), withParent && (p.Zombie() || unix.Kill(p.PID, 0) == unix.EPERM):
		return true
	case p.Zombie(), p.PID == s.script:
		return false
	case hasName(p, s.keep):
		why = "--keep names it"
	case s.isSharedDaemon(p):
		why = "other runs share its GnuPG home"
	case !withParent:
		return false
	}
	if s.strict && s.tree.Holds(p, s.streams) {
		return false
	}
	if id := proctree.Identify(p); !s.told[id] {
		s.told[id] = true
		log.Infof("sparing %v: %s", p, why)
	}
	return true
}

// isSharedDaemon guards the runs beside ours: gpg prints nothing when its agent goes away.
func (s *sparing) isSharedDaemon(p procfs.Process) bool {
	if !slices.Contains(gnupg.Daemons, p.Name) {
		return false
	}
	id := proctree.Identify(p)
	if _, known := s.shared[id]; !known {
		s.shared[id] = gnupg.IsShared(s.tree.FS(), p.PID, s.caller, s.otherKeepers)
	}
	return s.shared[id]
}

// otherKeepers yields one process of each wrap that runs beside ours.
func (s *sparing) otherKeepers(yield func(pid int) bool) {
	fs := s.tree.FS()
	pids, _ := fs.PIDs(nil)
	for _, pid := range pids {
		if p, _ := fs.Process(pid); p.Name == raw.KeeperName && pid != s.tree.Root && !yield(pid) {
			return
		}
	}
}
