package reaper

import (
	"os"

	"initbox/internal/threads"
)

// leavePIDGap uses up some PIDs before the workload gets one.
//
// A container numbers its tasks from 1 at each start, and our threads take a few numbers more or less
// each time. So the workload's PID of one start could be one of our threads in the next. A server
// that finds that number in its stale PID file takes itself to be running, and refuses to start.
func leavePIDGap() {
	const (
		gap = 16
		// Where we have a higher PID, the numbers do not repeat from one start to the next.
		highestOwnPID = 100
	)
	if os.Getpid() > highestOwnPID {
		return
	}
	for range gap {
		// One at a time, which needs no more room than the workload does.
		if got, _ := threads.TryTasks(1); got == 0 {
			return
		}
	}
}
