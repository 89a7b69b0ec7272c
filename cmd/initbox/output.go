package main

import (
	"fmt"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
)

// output is a stream that carries a command's product. It remembers the first write that failed,
// so that the command does not report success for what nobody got.
type output struct {
	fd   int
	name string
	lost error
}

func standardOutput() *output { return &output{fd: unix.Stdout, name: "standard output"} }

func standardError() *output { return &output{fd: unix.Stderr, name: "standard error"} }

// Write avoids package os, which raises SIGPIPE when the reader has gone. Where initbox has taken
// over the signals, the runtime would then exit with the status of a crash.
func (o *output) Write(data []byte) (written int, err error) {
	for written < len(data) && o.lost == nil {
		n, err := unix.Write(o.fd, data[written:])
		switch err {
		case nil:
			written += n
		case unix.EINTR:
		case unix.EAGAIN: // Another process has made the stream non-blocking.
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(o.fd), Events: unix.POLLOUT}}, -1) // The next write tells of any error.
		default:
			o.lost = exit.With(statusForLoss(err), fmt.Errorf("cannot write to %s: %w", o.name, err))
		}
	}
	return written, o.lost
}

// statusForLoss returns the status for a failed write. When the reader has gone, shells expect that of SIGPIPE.
func statusForLoss(err error) int {
	if err == unix.EPIPE {
		return exit.BySignal(unix.SIGPIPE)
	}
	return exit.Failure
}

// print writes s, and returns an error if s or anything before it was lost.
func (o *output) print(s string) error {
	_, err := o.Write([]byte(s))
	return err
}
