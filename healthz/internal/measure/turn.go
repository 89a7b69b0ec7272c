package measure

import (
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
)

// turn keeps two checks in one container from counting each other's trial. It is a lock on /proc,
// which every container has its own mount of, and which needs no right to write. Where the lock
// cannot be had, the check goes ahead without it.
type turn struct{ fd int }

func newTurn(fs *procfs.FS) turn {
	fd, _ := unix.Open(fs.Root+"/proc", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return turn{fd}
}

func (t turn) take() {
	const patience = 300 * time.Millisecond
	for start := time.Now(); unix.Flock(t.fd, unix.LOCK_EX|unix.LOCK_NB) == unix.EWOULDBLOCK && time.Since(start) < patience; {
		time.Sleep(2 * time.Millisecond)
	}
}

func (t turn) end() { _ = unix.Flock(t.fd, unix.LOCK_UN) }

func (t turn) close() { unix.Close(t.fd) }
