package entrypoint

import (
	"cmp"
	"errors"
	"fmt"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"initbox/entrypoint/internal/accounts"
	"initbox/internal/log"
)

// become changes the user of this process, and not just of the workload, since an init that stayed root
// would need CAP_KILL to forward a signal. It uses package syscall, which unlike unix changes every thread.
func become(user accounts.User) error {
	changesUID := user.UID != syscall.Geteuid()
	if err := syscall.Setgroups(user.Groups); err != nil {
		return fmt.Errorf("setgroups: %w", err)
	}
	if err := syscall.Setresgid(user.GID, user.GID, user.GID); err != nil {
		return fmt.Errorf("setgid: %w", err)
	}
	if err := syscall.Setresuid(user.UID, user.UID, user.UID); err != nil {
		return fmt.Errorf("setuid: %w", err)
	}
	// The kernel takes the capabilities away only when root becomes another user. After any other
	// change, an ambient CAP_SETUID would be the workload's way to root.
	if changesUID && user.UID != 0 && holdsCapabilities() {
		return dropCapabilities(user.UID)
	}
	return nil
}

// capabilitySets has the first 32 capabilities in its first element, and the rest in its second.
type capabilitySets [2]unix.CapUserData

func ownCapabilities() (sets capabilitySets, err error) {
	err = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return sets, err
}

func capable(capability int) bool {
	sets, err := ownCapabilities()
	return err != nil || sets[0].Effective&(1<<capability) != 0 // When in doubt, let the caller try.
}

// holdsCapabilities reports whether the permitted set has any capability. The effective and
// ambient sets are subsets of the permitted set.
func holdsCapabilities() bool {
	sets, _ := ownCapabilities()
	return sets[0].Permitted|sets[1].Permitted != 0
}

func dropCapabilities(uid int) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var none capabilitySets
	_, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&none)), 0)
	switch errno {
	case 0:
		return nil
	case unix.ENOTSUP:
		// With cgo, only a change of ids reaches every thread. So the saved uid goes to root and back,
		// which makes the kernel drop the capabilities.
		if cmp.Or(syscall.Setresuid(-1, -1, 0), syscall.Setresuid(-1, -1, uid)) != nil || holdsCapabilities() {
			return errors.New("a build with cgo cannot drop these capabilities, so build with CGO_ENABLED=0")
		}
		return nil
	}
	return fmt.Errorf("capset: %w", errno)
}

// shareStreams gives user the pipes or the terminal behind the three streams. Opening /dev/stdout opens
// the pipe or the terminal anew, which a runtime allows only to root. A regular file and a terminal of
// the host are not ours to give.
func shareStreams(user accounts.User) {
	for fd := range 3 {
		var fs unix.Statfs_t
		if unix.Fstatfs(fd, &fs) != nil {
			continue
		}
		session, _ := unix.IoctlGetUint32(fd, unix.TIOCGSID)
		isContainersTerminal := session == 1
		if fs.Type != unix.PIPEFS_MAGIC && !isContainersTerminal {
			continue
		}
		err := unix.Fchown(fd, user.UID, -1)
		if err == nil {
			continue
		}
		// Without CAP_CHOWN, the owner of a pipe can still let everyone open it. That is safe, since a pipe has no path.
		if isContainersTerminal || unix.Fchmod(fd, 0o666) != nil {
			log.Infof("cannot give descriptor %d to uid %d: %v", fd, user.UID, err)
		}
	}
}
