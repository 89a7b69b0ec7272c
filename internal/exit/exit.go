// Package exit holds the exit statuses that initbox gives a meaning of its own.
package exit

import (
	"errors"
	"syscall"

	"github.com/hashicorp/go-multierror"
)

// The statuses from 124 up are those of timeout(1) and env(1).
const (
	Watchdog  = 123
	Timeout   = 124
	Failure   = 125
	CannotRun = 126
	NotFound  = 127
)

// BySignal returns the status that a shell reports for a process that sig killed.
func BySignal(sig syscall.Signal) int { return 128 + int(sig) }

// Of returns the status that a shell reports for a process that has ended.
func Of(ended syscall.WaitStatus) int {
	if ended.Signaled() {
		return BySignal(ended.Signal())
	}
	return ended.ExitStatus()
}

type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

// With returns err, marked to end initbox with status.
func With(status int, err error) error { return statusError{err, status} }

// For returns the status that err was marked with. It is Failure if err has no mark, or holds several errors.
func For(err error) int {
	if several, ok := errors.AsType[*multierror.Error](err); ok && several.Len() > 1 {
		return Failure
	}
	if marked, ok := errors.AsType[statusError](err); ok {
		return marked.status
	}
	return Failure
}
