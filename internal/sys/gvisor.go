package sys

import (
	"strings"

	"golang.org/x/sys/unix"
)

// OnGVisor reports whether gVisor stands in for the kernel.
func OnGVisor() bool {
	var kernel unix.Utsname
	_ = unix.Uname(&kernel) // Only a bad pointer fails.
	return isGVisor(unix.ByteSliceToString(kernel.Release[:]), unix.ByteSliceToString(kernel.Version[:]))
}

// isGVisor knows gVisor by what uname says: a made-up build date that old and new releases share,
// and in newer ones its name too.
func isGVisor(release, version string) bool {
	return version == "#1 SMP Sun Jan 10 15:06:54 PST 2016" || strings.HasSuffix(release, "-gvisor")
}
