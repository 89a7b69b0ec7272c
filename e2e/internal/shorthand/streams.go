package shorthand

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
)

// StalledPipe is full, and nobody reads it.
func StalledPipe(t *testing.T) *os.File {
	_, write := Pipe(t)
	size, err := unix.FcntlInt(write.Fd(), unix.F_GETPIPE_SZ, 0)
	lab.Must(t, err)
	_, err = write.Write(make([]byte, size))
	lab.Must(t, err)
	return write
}

// These are what a terminal gets for those keys.
const (
	CtrlC = "\x03"
	CtrlZ = "\x1a"
)

// FullDevice refuses each write for lack of space.
func FullDevice(t *testing.T) *os.File {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	lab.Must(t, err)
	t.Cleanup(func() { _ = full.Close() })
	return full
}

// PipeWithoutReader refuses each write with EPIPE.
func PipeWithoutReader(t *testing.T) *os.File {
	read, write := Pipe(t)
	lab.Must(t, read.Close())
	return write
}

// Pipe returns a pipe that is closed when the test ends.
func Pipe(t *testing.T) (read, write *os.File) {
	read, write, err := os.Pipe()
	lab.Must(t, err)
	t.Cleanup(func() { _, _ = read.Close(), write.Close() })
	return read, write
}
