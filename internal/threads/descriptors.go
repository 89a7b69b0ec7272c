package threads

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/sys"
)

// StartPoller starts the runtime's poller, and fails unless needed more descriptors are free beside it.
// Left to itself the runtime starts the poller at the first timer, and aborts if it finds no descriptor free.
func StartPoller(needed int) error {
	const runtimeNeeds = 2
	if !descriptorsAreFree(runtimeNeeds + needed) {
		return fmt.Errorf("cannot start: %w; raise the limit (ulimit -n)", unix.EMFILE)
	}
	time.AfterFunc(time.Hour, func() {}).Stop()
	return nil
}

func descriptorsAreFree(count int) bool {
	for range count {
		fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
		if err == unix.EMFILE {
			return false
		}
		if err == nil {
			defer sys.Close(fd)
		}
	}
	return true
}
