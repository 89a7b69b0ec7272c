package self

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// CheckNotSetID returns an error if this binary has the setuid or the setgid bit. It runs any program that
// it is given, so the bit would hand the file's owner or group to every user.
func CheckNotSetID() error {
	var file unix.Stat_t
	err := unix.Stat(Executable, &file)
	// Without /proc, the bit shows only in its effect.
	hasEffect := os.Getuid() != os.Geteuid() || os.Getgid() != os.Getegid()
	if file.Mode&(unix.S_ISUID|unix.S_ISGID) != 0 || err != nil && hasEffect {
		return errors.New("cannot run with the setuid or setgid bit: any user could run any program with its rights; remove it with chmod ug-s")
	}
	return nil
}
