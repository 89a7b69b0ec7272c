package wrap

import (
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/proc"
	"initbox/internal/procfs"
	"initbox/reaper/internal/ending"
	"initbox/reaper/internal/gnupg"
	"initbox/reaper/internal/loop"
)

// sparing applies the rule of what is spared to a script's tree.
type sparing struct {
	fs   *procfs.FS
	rule ending.Sparing
	// script is never spared.
	script *loop.Child
	// strict spares no process that holds one of the caller's streams.
	strict  bool
	streams streams
	// caller is the PID of the process that started the front, session its session, and keeper this run's keeper.
	caller, session, keeper int
	// shared remembers for each of GnuPG's daemons whether its home is shared. logged has the spared
	// processes that the log has named.
	shared, logged map[proc.Identity]bool
}

func newSparing(fs *procfs.FS, script *loop.Child, keep []string, caller int) *sparing {
	s := &sparing{
		fs: fs, script: script, caller: caller, streams: callersStreams(),
		shared: map[proc.Identity]bool{}, logged: map[proc.Identity]bool{},
	}
	s.rule = ending.Sparing{Keep: keep, ServesOthers: s.servesOthers}
	s.session, _ = unix.Getsid(0) // A process may always ask for its own.
	return s
}

// policy returns how to end the script's tree. A script that still runs, and has had no request to stop,
// gets SIGTERM with its whole group, as it would from the caller without wrap.
func (s *sparing) policy(grace time.Duration) ending.Policy {
	policy := ending.Policy{Grace: grace, Spares: s.spares}
	if !s.script.Ended && s.script.Request().Signal == 0 {
		policy.GroupAtOnce, _ = unix.Getpgid(s.script.PID) // If the script has just ended, no group matches.
	}
	return policy
}

func (s *sparing) spares(p procfs.Process, parentIsSpared bool) bool {
	if p.PID == s.script.PID && !s.script.Ended {
		return false
	}
	why := s.rule.Reason(p)
	if why == "" && parentIsSpared {
		why = "its parent is spared"
	}
	if why == "" || s.strict && s.streams.areHeldBy(s.fs, p, s.session) {
		return false
	}
	if id := proc.Identify(p); !s.logged[id] {
		s.logged[id] = true
		log.Infof("sparing %v: %s", p, why)
	}
	return true
}

func (s *sparing) servesOthers(daemon procfs.Process) bool {
	id := proc.Identify(daemon)
	if _, known := s.shared[id]; !known {
		s.shared[id] = s.isShared(gnupg.HomeOf(s.fs, daemon.PID))
	}
	return s.shared[id]
}

// isShared reports whether home is the one that the caller was started with. Our own environment
// will not do, since a caller may give each run a new home. Our own home counts only if another
// wrap has it too, as under a script that has exported it.
func (s *sparing) isShared(home gnupg.Home) bool {
	fs := s.fs
	callersEnv, _ := fs.Environment(s.caller)
	switch {
	case gnupg.HomeIn(callersEnv).LeadsTo(fs, home):
		return true
	case !gnupg.HomeIn(os.Environ()).LeadsTo(fs, home):
		return false
	case s.caller == procfs.Self || len(callersEnv) == 0: // The caller's environment cannot be read, so ours has to do.
		return true
	}
	pids, _ := fs.PIDs()
	return slices.ContainsFunc(pids, func(pid int) bool {
		if p, _ := fs.Process(pid); p.Name != proc.KeeperName || pid == s.keeper {
			return false
		}
		otherWrapsEnv, _ := fs.Environment(pid)
		return gnupg.HomeIn(otherWrapsEnv).LeadsTo(fs, home)
	})
}
