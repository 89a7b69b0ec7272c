package sys

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Tick is the unit in which /proc/PID/stat gives the start of a process, whatever the kernel's own rate.
const Tick = time.Second / 100

// Ticks returns the time since boot in Ticks, so that it can be compared with the start of a process.
//
//go:nosplit
//go:norace
func Ticks() int { return TicksAgo(0) }

// TicksAgo returns what Ticks returned d ago.
//
//go:nosplit
//go:norace
func TicksAgo(d time.Duration) int {
	var now unix.Timespec
	Call(unix.SYS_CLOCK_GETTIME, unix.CLOCK_BOOTTIME, uintptr(unsafe.Pointer(&now)), 0, 0) // Linux has had this clock since 2.6.39.
	return int((time.Duration(now.Sec)*time.Second + time.Duration(now.Nsec) - d) / Tick)
}

// CPUTime returns how long all the threads of this process have run. Unlike the clock, it stands still
// while the container is frozen.
func CPUTime() time.Duration {
	var used unix.Timespec
	Call(unix.SYS_CLOCK_GETTIME, unix.CLOCK_PROCESS_CPUTIME_ID, uintptr(unsafe.Pointer(&used)), 0, 0)
	return time.Duration(used.Nano())
}
