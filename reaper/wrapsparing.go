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
	// script is the PID of the script, which is never spared. It is 0 once the script has ended.
	script int
	// strict spares no process that holds one of streams, which are the caller's standard streams.
	strict  bool
	streams proctree.Streams
	caller  int
	// shared remembers for each of GnuPG's daemons whether its home is shared. logged has the spared
	// processes that the log has named.
	shared, logged map[proctree.Identity]bool
}

func (r *Reaper) newWrapSparing(keep []string, caller int) *wrapSparing {
	s := &wrapSparing{Reaper: r, caller: caller, shared: map[proctree.Identity]bool{}, logged: map[proctree.Identity]bool{}}
	s.rule = sparing{keep: keep, servesOthers: s.servesOthers}
	s.streams.Session, _ = unix.Getsid(0)
	for _, fd := range []int{unix.Stdin, unix.Stdout, unix.Stderr} {
		file := procfs.OwnFile(fd)
		switch {
		case file.Type == unix.S_IFCHR && !isTerminal(fd): // Every daemon holds /dev/null.
		case fd == unix.Stdin:
			s.streams.Read = append(s.streams.Read, file)
		default:
			s.streams.Written = append(s.streams.Written, file)
		}
	}
	return s
}

// divide splits a list into the processes to end and the processes to spare. Parents must come before
// their children.
func (s *wrapSparing) divide(all []procfs.Process) (left, spared []procfs.Process) {
	isSpared := map[int]bool{}
	for _, p := range all {
		isSpared[p.PID] = s.spares(p, isSpared[p.Parent])
		if isSpared[p.PID] {
			spared = append(spared, p)
		} else {
			left = append(left, p)
		}
	}
	return left, spared
}

func (s *wrapSparing) spares(p procfs.Process, parentIsSpared bool) bool {
	switch {
	case s.isDenied(p), parentIsSpared && (p.Zombie() || unix.Kill(p.PID, 0) == unix.EPERM):
		return true
	case p.Zombie(), p.PID == s.script:
		return false
	}
	why := s.rule.reason(p)
	if why == "" && parentIsSpared {
		why = "its parent is spared"
	}
	if why == "" {
		return false
	}
	if s.strict && s.tree.Holds(p, s.streams) {
		return false
	}
	if id := proctree.Identify(p); !s.logged[id] {
		s.logged[id] = true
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
	callersEnv, _ := fs.Environment(s.caller)
	switch {
	case gnupg.HomeIn(callersEnv).LeadsTo(fs, home):
		return true
	case !gnupg.HomeIn(os.Environ()).LeadsTo(fs, home):
		return false
	case s.caller == procfs.Self || len(callersEnv) == 0: // The caller's environment cannot be read, so ours has to do.
		return true
	}
	pids, _ := fs.PIDs(nil)
	return slices.ContainsFunc(pids, func(pid int) bool {
		if p, _ := fs.Process(pid); p.Name != spawn.KeeperName || pid == s.tree.Root {
			return false
		}
		otherWrapsEnv, _ := fs.Environment(pid)
		return gnupg.HomeIn(otherWrapsEnv).LeadsTo(fs, home)
	})
}
