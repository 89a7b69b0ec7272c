package volume

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// batchSize bounds the memory that a listing takes, since the workload chooses how large a directory is.
const batchSize = 8 << 10

// readBatch returns the next names in an open directory. more is false once the directory has ended.
func readBatch(fd int, buffer []byte) (names []string, more bool, err error) {
	// The runtime preempts a goroutine that never yields, and then checks on it every 20 µs, at our cost.
	runtime.Gosched()
	size, err := unix.ReadDirent(fd, buffer)
	if err != nil {
		return nil, false, err
	}
	_, _, names = unix.ParseDirent(buffer[:size], -1, nil)
	return names, size > 0, nil
}
