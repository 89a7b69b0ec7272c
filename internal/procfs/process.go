package procfs

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// OwnPID returns the caller's PID as /proc numbers it. That is not what getpid says when /proc
// was mounted for another PID namespace.
func (fs *FS) OwnPID() (int, error) {
	target, err := fs.at(Self, "").readLink()
	pid, _ := number(target)
	return pid, err
}

// PIDs appends the visible processes to pids.
func (fs *FS) PIDs(pids []int) ([]int, error) {
	fs.path = append(append(fs.path[:0], fs.Root...), "/proc"...)
	return fs.readNumbers(pids)
}

// Owner returns the effective user of a process.
func (fs *FS) Owner(pid int) (uid int, err error) {
	_, err = fs.at(pid, "").callOnPath(unix.SYS_NEWFSTATAT, uintptr(unsafe.Pointer(&fs.stat)), 0)
	return int(fs.stat.Uid), err
}

// CommandLine returns the arguments of a process, each ended by a NUL.
func (fs *FS) CommandLine(pid int) (string, error) {
	args, err := fs.at(pid, "/cmdline").readAll(unix.SYS_READ)
	return string(args), err
}

// Cgroups returns the content of /proc/PID/cgroup.
func (fs *FS) Cgroups(pid int) ([]byte, error) { return fs.at(pid, "/cgroup").readAll(unix.SYS_READ) }
