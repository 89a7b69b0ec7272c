package procfs

import (
	"bytes"
	"strings"

	"golang.org/x/sys/unix"
)

// OwnPID returns the caller's PID as /proc numbers it. It differs from getpid's when /proc
// was mounted for another PID namespace.
func (fs *FS) OwnPID() (int, error) {
	target, err := fs.readLink(fs.pathOf(Self, ""))
	pid, _ := number(target)
	return pid, err
}

// PIDs lists the visible processes.
func (fs *FS) PIDs() ([]int, error) { return fs.readNumbers(fs.Root + "/proc") }

// Owner returns the effective user of a process.
func (fs *FS) Owner(pid int) (uid int, err error) {
	path := fs.pathOf(pid, "")
	stat, err := perform(fs, func() (unix.Stat_t, error) { return fs.stat(unix.AT_FDCWD, path, 0) })
	return int(stat.Uid), err
}

// CommandLine returns the arguments of a process, each ended by a NUL.
func (fs *FS) CommandLine(pid int) (string, error) {
	args, err := fs.read(fs.pathOf(pid, "/cmdline"), inPieces)
	return string(args), err
}

// Variable returns the value that an environment variable had when a process was started, or "".
func (fs *FS) Variable(pid int, name string) (string, error) {
	content, err := fs.read(fs.pathOf(pid, "/environ"), inPieces)
	prefix := []byte(name + "=")
	for entry := range bytes.SplitSeq(content, []byte{0}) {
		if value, found := bytes.CutPrefix(entry, prefix); found {
			return string(value), nil
		}
	}
	return "", err
}

// Environment returns the variables that a process was started with.
func (fs *FS) Environment(pid int) ([]string, error) {
	content, err := fs.read(fs.pathOf(pid, "/environ"), inPieces)
	return strings.FieldsFunc(string(content), func(r rune) bool { return r == 0 }), err
}

// Cgroups returns the content of /proc/PID/cgroup.
func (fs *FS) Cgroups(pid int) ([]byte, error) {
	return fs.read(fs.pathOf(pid, "/cgroup"), inOnePiece)
}

// Executable returns the path of the program that a process runs, which only its owner may know.
func (fs *FS) Executable(pid int) (string, error) {
	target, err := fs.readLink(fs.pathOf(pid, "/exe"))
	return strings.TrimSuffix(string(target), " (deleted)"), err
}

// WorkingDirectory returns the directory that a process is in, or "" if it cannot be read.
func (fs *FS) WorkingDirectory(pid int) string {
	target, _ := fs.readLink(fs.pathOf(pid, "/cwd"))
	return string(target)
}

// Transferred returns how many bytes a process and its reaped children have read and written. The kernel
// leaves out what passes through send and recv. Only the process's owner may know.
func (fs *FS) Transferred(pid int) (read, written int, err error) {
	content, err := fs.read(fs.pathOf(pid, "/io"), inOnePiece)
	if err != nil {
		return 0, 0, err
	}
	fields := bytes.Fields(content) // They begin "rchar: N wchar: N".
	if len(fields) < 4 {
		return 0, 0, unix.ENODATA
	}
	read, _ = number(fields[1])
	written, _ = number(fields[3])
	return read, written, nil
}

// InnerPID returns the PID that a process has in its own namespace, or pid if /proc does not tell.
func (fs *FS) InnerPID(pid int) int {
	status, _ := fs.read(fs.pathOf(pid, "/status"), inPieces)
	line := valueAfter(status, "\nNSpid:")
	if inner, ok := number(line[bytes.LastIndexAny(line, "\t ")+1:]); ok {
		return inner
	}
	return pid
}

// LockLimit returns the soft limit of a process on file locks, or 0 if it has none or cannot be read.
func (fs *FS) LockLimit(pid int) int {
	limits, _ := fs.read(fs.pathOf(pid, "/limits"), inPieces)
	soft, _, _ := bytes.Cut(valueAfter(limits, "\nMax file locks"), []byte{' '})
	limit, _ := number(soft)
	return limit
}
