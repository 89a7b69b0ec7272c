package entrypoint

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/internal/accounts"
	"initbox/internal/log"
)

// settleUser runs after the hooks, since one of them may have created the user.
func (s *startup) settleUser() error {
	user, changes, err := s.targetUser()
	if err != nil {
		return err
	}
	if s.PasswdEntry != "" {
		s.ensurePasswdEntry(user)
	}
	if !changes {
		return nil
	}
	log.Infof("become %s", describeUser(user))
	shareStreams(user)
	if err := become(user); err != nil {
		return fmt.Errorf("cannot become %s: %w; %s", s.User, err, howToBecome)
	}
	s.env.Set("HOME", user.Home)
	return nil
}

const howToBecome = "start as root with CAP_SETUID and CAP_SETGID and with those ids mapped, or drop --user"

// targetUser returns who the workload is to be, and whether we are someone else now.
func (s *startup) targetUser() (user accounts.User, changes bool, err error) {
	current := accounts.User{UID: os.Geteuid(), GID: os.Getegid(), Home: s.env.Get("HOME")}
	if s.User == "" {
		return current, false, nil
	}
	if user, err = accounts.Resolve(s.User); err != nil {
		return user, false, fmt.Errorf("cannot become %s: %w", s.User, err)
	}
	if user.UID == current.UID && (!user.GroupGiven || user.GID == current.GID) {
		return current, false, nil
	}
	return user, true, nil
}

func describeUser(user accounts.User) string {
	return fmt.Sprintf("uid %d, gid %d, groups %v, HOME %s", user.UID, user.GID, user.Groups, user.Home)
}

// become changes this process, not just the workload. An init that stayed root would need CAP_KILL
// to forward a signal. Package syscall, unlike unix, changes every thread.
func become(user accounts.User) error {
	if err := syscall.Setgroups(user.Groups); err != nil {
		return fmt.Errorf("setgroups: %w", err)
	}
	if err := syscall.Setresgid(user.GID, user.GID, user.GID); err != nil {
		return fmt.Errorf("setgid: %w", err)
	}
	if err := syscall.Setresuid(user.UID, user.UID, user.UID); err != nil {
		return fmt.Errorf("setuid: %w", err)
	}
	// The change has made our /proc directory root's, where scripts look for /proc/1/fd/1.
	return unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0)
}

// shareStreams lets user open /dev/stdout and its like. That opens the pipe or the terminal anew,
// and a runtime makes those for root alone. Files, and a terminal of the host, are not ours to give.
func shareStreams(user accounts.User) {
	for fd := range 3 {
		var fs unix.Statfs_t
		if unix.Fstatfs(fd, &fs) != nil {
			continue
		}
		session, _ := unix.IoctlGetUint32(fd, unix.TIOCGSID)
		if fs.Type != unix.PIPEFS_MAGIC && session != 1 {
			continue
		}
		// Without CAP_CHOWN, the owner of a pipe can still open it up. It has no name to be found by.
		if err := unix.Fchown(fd, user.UID, -1); err != nil && (session == 1 || unix.Fchmod(fd, 0o666) != nil) {
			log.Infof("cannot give descriptor %d to uid %d: %v", fd, user.UID, err)
		}
	}
}
