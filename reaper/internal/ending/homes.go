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
func (a *AgeLimiter) usesHomeOf(daemon procfs.Process) bool {
	home := gnupg.HomeOf(a.fs, daemon.PID).From("/")
	switch {
	case home == "":
		return false
	case home == a.firstHome:
		return true
	case a.homesInUse == nil:
		a.homesInUse = a.readHomes()
	}
	return a.homesInUse[home]
}

func (a *AgeLimiter) readHomes() map[gnupg.Home]bool {
	homes := map[gnupg.Home]bool{}
	isNoUser := func(p procfs.Process) bool { return p.Zombie() || a.isOrphan(p) }
	users, _ := proc.Descendants(a.fs, proc.Search{Root: a.init.PID, Skip: isNoUser}) // The caller sees a failure in the FS.
	for _, p := range users {
		if !slices.Contains(gnupg.Daemons, p.Name) { // A daemon is no user of its own home.
			env, _ := a.fs.Environment(p.PID)
			homes[gnupg.HomeIn(env).From(a.fs.WorkingDirectory(p.PID))] = true
		}
	}
	return homes
}
