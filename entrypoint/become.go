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

// become changes this process, not just the workload. An init that stayed root would need CAP_KILL
// to forward a signal. Package syscall, unlike unix, changes every thread.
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
	return err != nil || sets[0].Effective&(1<<capability) != 0 // If we cannot tell, the attempt will.
}

// holdsCapabilities looks at the permitted set, of which the effective and the ambient one are parts.
func holdsCapabilities() bool {
	sets, _ := ownCapabilities()
	return sets[0].Permitted|sets[1].Permitted != 0
}

func dropCapabilities(uid int) error {
	header, none := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, capabilitySets{}
	_, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&none)), 0)
	switch errno {
	case 0:
		return nil
	case unix.ENOTSUP:
		// With cgo, only a change of ids reaches every thread. So we make ours a change from root.
		if cmp.Or(syscall.Setresuid(-1, -1, 0), syscall.Setresuid(-1, -1, uid)) != nil || holdsCapabilities() {
			return errors.New("a build with cgo cannot drop these capabilities, so build with CGO_ENABLED=0")
		}
		return nil
	}
	return fmt.Errorf("capset: %w", errno)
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
