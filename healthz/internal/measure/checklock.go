package measure

import (
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
)

// checkLock keeps two checks in one container from counting each other's trial. It locks /proc, because
// every container has its own mount of /proc, and locking it needs no right to write.
type checkLock struct{ fd int }

func openCheckLock(fs *procfs.FS) checkLock {
	fd, _ := unix.Open(fs.Root+"/proc", unix.O_RDONLY|unix.O_CLOEXEC, 0) // On failure fd is -1, and lock does nothing.
	return checkLock{fd}
}

// lock waits only briefly. If it cannot have the lock, the check goes ahead without it.
func (l checkLock) lock() {
	const longestWait = 300 * time.Millisecond
	start := time.Now()
	for unix.Flock(l.fd, unix.LOCK_EX|unix.LOCK_NB) == unix.EWOULDBLOCK && time.Since(start) < longestWait {
		time.Sleep(2 * time.Millisecond)
	}
}

func (l checkLock) unlock() { _ = unix.Flock(l.fd, unix.LOCK_UN) }

func (l checkLock) close() { unix.Close(l.fd) }
