package ending

import (
	"slices"

	"initbox/internal/proc"
	"initbox/internal/procfs"
	"initbox/reaper/internal/gnupg"
)

// usesHomeOf reports whether the workload, or a run that is still going on below it, has the GnuPG
// home that daemon serves. This covers each home that a wrap below us regards as shared. The homes
// are compared by their paths alone, since a look at a hung volume would stop all later looks.
func (l *Limiter) usesHomeOf(daemon procfs.Process) bool {
	home := gnupg.HomeOf(l.fs, daemon.PID).From("/")
	switch {
	case home == "":
		return false
	case home == l.firstHome:
		return true
	case l.homesInUse == nil:
		l.homesInUse = l.readHomes()
	}
	return l.homesInUse[home]
}

func (l *Limiter) readHomes() map[gnupg.Home]bool {
	homes := map[gnupg.Home]bool{}
	isNoUser := func(p procfs.Process) bool { return p.Zombie() || l.isOrphan(p) }
	users, _ := proc.Descendants(l.fs, proc.Search{Root: l.init.PID, Skip: isNoUser}) // The caller sees a failure in the FS.
	for _, p := range users {
		if !slices.Contains(gnupg.Daemons, p.Name) { // A daemon is no user of its own home.
			env, _ := l.fs.Environment(p.PID)
			homes[gnupg.HomeIn(env).From(l.fs.WorkingDirectory(p.PID))] = true
		}
	}
	return homes
}
