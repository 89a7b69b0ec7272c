package procfs

import (
	"bytes"
	"strconv"

	"golang.org/x/sys/unix"
)

// Descriptors lists the open descriptors of a process.
func (fs *FS) Descriptors(pid int) ([]int, error) { return fs.at(pid, "/fd").readNumbers(nil) }

// Target names what a descriptor is open on: a path, or a word such as pipe:[1234].
func (fs *FS) Target(pid, fd int) (string, error) {
	target, err := fs.at(pid, "/fd/"+strconv.Itoa(fd)).readLink()
	return string(target), err
}

// Access reports what a descriptor was opened for.
func (fs *FS) Access(pid, fd int) (read, write bool, err error) {
	info, err := fs.at(pid, "/fdinfo/"+strconv.Itoa(fd)).readAll(unix.SYS_READ)
	if err != nil {
		return false, false, err
	}
	_, info, _ = bytes.Cut(info, []byte("flags:"))
	info, _, _ = bytes.Cut(info, []byte{'\n'})
	flags, err := strconv.ParseUint(string(bytes.TrimSpace(info)), 8, 32)
	mode := flags & unix.O_ACCMODE
	return mode != unix.O_WRONLY, mode != unix.O_RDONLY, err
}
