package measure

import (
	"strings"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
)

// FindUserLimit returns RLIMIT_NPROC, if it binds. The host's root is exempt, as is a holder of either
// of two capabilities in the host's user namespace.
func FindUserLimit(fs *procfs.FS) (limit int, binds bool) {
	var rlimit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NPROC, &rlimit) != nil || rlimit.Cur > 1<<31 {
		return 0, false
	}
	var capabilities [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &capabilities[0]) // On failure we hold none.
	privileged := unix.Getuid() == 0 || capabilities[0].Effective&(1<<unix.CAP_SYS_RESOURCE|1<<unix.CAP_SYS_ADMIN) != 0
	if privileged && rootIsHosts(fs) {
		return 0, false
	}
	return int(rlimit.Cur), true
}

func rootIsHosts(fs *procfs.FS) bool {
	uidMap, err := fs.ReadFile("/proc/self/uid_map")
	ids := strings.Fields(string(uidMap)) // INNER OUTER COUNT
	return err != nil || len(ids) >= 2 && ids[0] == "0" && ids[1] == "0"
}

// userTasks counts the tasks that are our user's. The kernel adds those in other PID namespaces.
func (o *Own) userTasks() (counted, young int) {
	user := unix.Getuid()
	for _, processes := range [][]procfs.Process{o.census.live, o.census.zombies} {
		for _, p := range processes {
			switch owner, err := o.FS.Owner(p.PID); {
			case err != nil || owner != user || p.Name == ProbeName:
			case o.survey.ages.isYoung(&p):
				young += max(1, p.Threads)
			default:
				counted += max(1, p.Threads)
			}
		}
	}
	return counted, young
}
