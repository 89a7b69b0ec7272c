package inits

// The kernel does not record where an orphan came from, and a daemon may shed its group, its session,
// its descriptors and its environment. It keeps its resource limits. So each hook is marked by an odd
// soft limit on file locks, which anyone may read and which Linux has not enforced since 2.4.25.
const (
	markBase = 1_000_000_000
	mostPIDs = 1 << 22
)

// HookMark returns the limit on locks that the initbox with this PID gives its hooks.
func HookMark(pid int) uint64 { return uint64(markBase + pid) }

// IsHookMark reports whether a limit on locks is the mark of any initbox.
func IsHookMark(limit int) bool { return limit > markBase && limit <= markBase+mostPIDs }
