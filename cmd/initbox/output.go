package main

import (
	"errors"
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

// Write does without package os, which answers a reader that has gone by raising SIGPIPE. Where
// initbox has taken over the signals, the runtime would then exit with the status of a crash.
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

// statusForLoss gives a reader that has gone the status that shells expect in a pipeline.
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

// errAnswered ends a command that was only asked for a text, such as its help or its version.
// errors.Is also finds it in a lostAnswer, so only == tells that the text was written.
var errAnswered = errors.New("answered")

// lostAnswer ends a command as errAnswered does, but is a failure.
type lostAnswer struct{ error }

func (a lostAnswer) Unwrap() error { return a.error }

func (lostAnswer) Is(target error) bool { return target == errAnswered }

// answer prints what was asked for, and returns the error that ends the command.
func (o *output) answer(reply string) error {
	if err := o.print(reply); err != nil {
		return lostAnswer{err}
	}
	return errAnswered
}

func answer(reply string) error { return standardOutput().answer(reply) }
