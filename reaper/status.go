package reaper

import "initbox/internal/exit"

// ExitStatus returns the status that the initbox command exits with after err: 127 for a program that
// is missing, 126 for one that cannot be run, 124 for a hook that ran out of time, a failed hook's own
// status, 128 plus the signal for a request to stop, and 125 for any other error. For nil it returns 0.
func ExitStatus(err error) int {
	if err == nil {
		return 0
	}
	return exit.For(err)
}
