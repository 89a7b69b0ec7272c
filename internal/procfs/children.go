package procfs

import (
	"bytes"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// Threads appends the threads of a process to threads.
func (fs *FS) Threads(pid int, threads []int) ([]int, error) {
	return fs.at(pid, "/task").readNumbers(threads)
}

// Children returns the children of a process in buffer, sorted. It needs a kernel with
// CONFIG_PROC_CHILDREN. gVisor lists their threads too, and a child for each thread of its parent.
func (fs *FS) Children(pid int, buffer []int) ([]int, error) {
	list, err := fs.Threads(pid, buffer[:0])
	if err != nil {
		return nil, err
	}
	threads := len(list)
	for _, thread := range list[:threads] {
		fs.at(pid, "/task/")
		fs.path = append(strconv.AppendInt(fs.path, int64(thread), 10), "/children"...)
		content, err := fs.readAll(unix.SYS_READ)
		// Any thread but the first may have gone since it was listed.
		if err != nil && (thread == pid || err != unix.ENOENT) {
			return nil, err
		}
		for field := range bytes.FieldsSeq(content) {
			if child, ok := number(field); ok {
				list = append(list, child)
			}
		}
	}
	list = slices.Delete(list, 0, threads)
	slices.Sort(list)
	return slices.Compact(list), nil
}

// IsThread reports whether pid is that of a thread, and not of a process.
func (fs *FS) IsThread(pid int) bool {
	status, _ := fs.at(pid, "/status").readAll(unix.SYS_READ)
	_, status, _ = bytes.Cut(status, []byte("\nTgid:"))
	status, _, _ = bytes.Cut(status, []byte{'\n'})
	leader, known := number(bytes.TrimSpace(status))
	return known && leader != pid
}

// Environment returns the variables that a process was started with.
func (fs *FS) Environment(pid int) ([]string, error) {
	content, err := fs.at(pid, "/environ").readAll(unix.SYS_READ)
	var env []string
	for entry := range bytes.SplitSeq(content, []byte{0}) {
		if len(entry) > 0 {
			env = append(env, string(entry))
		}
	}
	return env, err
}
