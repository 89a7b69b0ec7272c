// Package textfile reads a file that a user named, which may be in UTF-16, or turn out to be
// /dev/zero or a FIFO.
package textfile

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	sizeLimit = 1 << 20
	// pipeTimeout is how long a pipe, such as a shell's <(command), may take to end.
	pipeTimeout = time.Second
)

var (
	errTooLarge = errors.New("it is over 1 MiB; check that it is the right file")
	errEndless  = errors.New("it does not end; use a regular file")
	errFolder   = errors.New("it is a directory; name a file (Docker makes a directory when the source of a mount is missing)")
)

// Advise adds advice to the error from opening a file.
func Advise(err error) error {
	switch {
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR):
		return fmt.Errorf("%w; check the path and its mount", err)
	case errors.Is(err, unix.EACCES):
		return fmt.Errorf("%w; make it readable by uid %d", err, os.Geteuid())
	}
	return err
}

// Read returns the content of the file at path. Its errors do not repeat the path.
func Read(path string) ([]byte, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, Advise(err)
	}
	defer unix.Close(fd)
	return ReadFrom(fd)
}

// ReadFrom is Read for an open descriptor, whose reads must not block.
func ReadFrom(fd int) ([]byte, error) {
	var content []byte
	chunk := make([]byte, 4096)
	for deadline := time.Now().Add(pipeTimeout); len(content) <= sizeLimit; {
		// A FIFO that nobody has opened for writing reads as empty, but does not poll as ready.
		remaining := time.Until(deadline).Milliseconds()
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(max(remaining, 0)))
		if ready == 0 && err == nil {
			return nil, errEndless
		}
		n := 0
		if err == nil {
			n, err = unix.Read(fd, chunk)
		}
		switch {
		case err == unix.EINTR, err == unix.EAGAIN && remaining > 0:
		case err == unix.EISDIR:
			return nil, errFolder
		case err != nil:
			return nil, err
		case n == 0:
			return content, nil
		default:
			content = append(content, chunk[:n]...)
		}
	}
	return nil, errTooLarge
}
