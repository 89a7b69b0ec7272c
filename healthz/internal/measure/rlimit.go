package measure

import (
	"strings"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
)

// FindUserLimit returns RLIMIT_NPROC, if it binds. The host's root is exempt, as is a holder of
// CAP_SYS_RESOURCE or CAP_SYS_ADMIN in the host's user namespace.
func FindUserLimit(fs *procfs.FS) (limit int, binds bool) {
	var rlimit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NPROC, &rlimit) != nil || rlimit.Cur > 1<<31 {
		return 0, false
	}
	var capabilities [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &capabilities[0]) // On failure we hold none.
	const exempting = 1<<unix.CAP_SYS_RESOURCE | 1<<unix.CAP_SYS_ADMIN
	privileged := unix.Getuid() == 0 || capabilities[0].Effective&exempting != 0
	if privileged && isHostsRoot(fs) {
		return 0, false
	}
	return int(rlimit.Cur), true
}

// isHostsRoot reports whether uid 0 here is uid 0 on the host. A kernel without user namespaces has no uid_map.
func isHostsRoot(fs *procfs.FS) bool {
	uidMap, err := fs.ReadFile("/proc/self/uid_map")
	if err != nil {
		return true
	}
	ids := strings.Fields(string(uidMap)) // INNER OUTER COUNT
	return len(ids) >= 2 && ids[0] == "0" && ids[1] == "0"
}

// userTasks counts our user's tasks that are in view. The kernel also counts the user's tasks in other PID namespaces.
func (o *Own) userTasks() (counted, young int) {
	user := unix.Getuid()
	for _, processes := range [][]procfs.Process{o.snapshot.live, o.snapshot.zombies} {
		for _, p := range processes {
			owner, err := o.FS.Owner(p.PID)
			switch {
			case err != nil || owner != user || p.Name == ProbeName:
			case o.analysis.ages.isYoung(&p):
				young += max(1, p.Threads)
			default:
				counted += max(1, p.Threads)
			}
		}
	}
	return counted, young
}
