package reaper

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/reaper/internal/gnupg"
	"initbox/reaper/internal/proctree"
	"initbox/reaper/internal/spawn"
)

// wrapSparing applies the rule of what is spared to a script's leftovers.
type wrapSparing struct {
	*Reaper
	rule sparing
	// script is never spared. It is 0 once that has ended.
	script int
	// strict spares nothing that holds one of streams, the caller's.
	strict  bool
	streams proctree.Streams
	caller  int
	// shared remembers which are GnuPG's daemons of a shared home, and told which the log has named.
	shared, told map[proctree.Identity]bool
}

func (r *Reaper) newWrapSparing(keep []string, caller int) *wrapSparing {
	s := &wrapSparing{Reaper: r, caller: caller, shared: map[proctree.Identity]bool{}, told: map[proctree.Identity]bool{}}
	s.rule = sparing{keep: keep, servesOthers: s.servesOthers}
	s.streams.Session, _ = unix.Getsid(0)
	for fd := range 3 {
		switch file := procfs.OwnFile(fd); {
		case file.Type == unix.S_IFCHR && !isTerminal(fd): // Every daemon holds /dev/null.
		case fd == unix.Stdin:
			s.streams.Read = append(s.streams.Read, file)
		default:
			s.streams.Written = append(s.streams.Written, file)
		}
	}
	return s
}

// divide takes a list with parents before their children.
func (s *wrapSparing) divide(all []procfs.Process) (left, spared []procfs.Process) {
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

func (s *wrapSparing) spares(p procfs.Process, withParent bool) bool {
	switch {
	case s.isDenied(p), withParent && (p.Zombie() || unix.Kill(p.PID, 0) == unix.EPERM):
		return true
	case p.Zombie(), p.PID == s.script:
		return false
	}
	why := s.rule.reason(p)
	if why == "" && withParent {
		why = "its parent is spared"
	}
	if why == "" || s.strict && s.tree.Holds(p, s.streams) {
		return false
	}
	if id := proctree.Identify(p); !s.told[id] {
		s.told[id] = true
		log.Infof("sparing %v: %s", p, why)
	}
	return true
}

func (s *wrapSparing) servesOthers(daemon procfs.Process) bool {
	id := proctree.Identify(daemon)
	if _, known := s.shared[id]; !known {
		s.shared[id] = s.isShared(gnupg.HomeOf(s.tree.FS(), daemon.PID))
	}
	return s.shared[id]
}

// isShared reports whether home is the one that the caller was started with. Our own environment
// will not do, since a caller may give each run a new home. Our own home counts only if another
// wrap has it too, as under a script that has exported it.
func (s *wrapSparing) isShared(home gnupg.Home) bool {
	fs := s.tree.FS()
	callers, _ := fs.Environment(s.caller)
	switch {
	case gnupg.HomeIn(callers).LeadsTo(fs, home):
		return true
	case !gnupg.HomeIn(os.Environ()).LeadsTo(fs, home):
		return false
	case s.caller == procfs.Self || len(callers) == 0: // The caller is out of sight, so ours is all that we know.
		return true
	}
	pids, _ := fs.PIDs(nil)
	return slices.ContainsFunc(pids, func(pid int) bool {
		if p, _ := fs.Process(pid); p.Name != spawn.KeeperName || pid == s.tree.Root {
			return false
		}
		otherWraps, _ := fs.Environment(pid)
		return gnupg.HomeIn(otherWraps).LeadsTo(fs, home)
	})
}
