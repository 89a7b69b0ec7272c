// Package deadline has the arithmetic of points in time that may never come.
package deadline

import "time"

// Never is the deadline that does not come.
var Never time.Time

// Earliest returns the earlier of two deadlines.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// After returns the deadline d from now, where 0 means Never.
func After(now time.Time, d time.Duration) time.Time {
	if d == 0 {
		return Never
	}
	return now.Add(d)
}

// Reached reports whether the deadline has come by now.
func Reached(deadline, now time.Time) bool { return !deadline.IsZero() && !now.Before(deadline) }

// Passed reports whether the deadline has come.
func Passed(deadline time.Time) bool { return !deadline.IsZero() && Reached(deadline, time.Now()) }
