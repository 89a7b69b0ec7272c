package procfs

import (
	"bytes"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Descriptors lists the open descriptors of a process.
func (fs *FS) Descriptors(pid int) ([]int, error) { return fs.at(pid, "/fd").readNumbers(nil) }

// File is what a descriptor is open on. It stays the same when that is renamed or removed.
type File struct {
	Device, Inode uint64
	// Type is one such as unix.S_IFIFO.
	Type uint32
}

// File looks at a descriptor of a process.
func (fs *FS) File(pid, fd int) (File, error) {
	var x unix.Statx_t
	// Not to ask a file server, which may hang or be among those that we are about to end.
	fs.at(pid, "/fd/"+strconv.Itoa(fd)+"\x00")
	here := unix.AT_FDCWD
	_, _, errno := unix.RawSyscall6(unix.SYS_STATX, uintptr(here), uintptr(unsafe.Pointer(&fs.path[0])),
		unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE|unix.STATX_INO, uintptr(unsafe.Pointer(&x)), 0)
	if errno == 0 {
		return File{unix.Mkdev(x.Dev_major, x.Dev_minor), x.Ino, uint32(x.Mode) & unix.S_IFMT}, nil
	} else if errno != unix.ENOSYS && errno != unix.EPERM { // Those are a seccomp filter's.
		return File{}, errno
	}
	var stat unix.Stat_t
	_, err := fs.at(pid, "/fd/"+strconv.Itoa(fd)).callOnPath(unix.SYS_NEWFSTATAT, uintptr(unsafe.Pointer(&stat)), 0)
	return fileOf(&stat), err
}

// OwnFile looks at a descriptor of the caller, and needs no /proc. If it is closed, File is zero.
func OwnFile(fd int) File {
	var stat unix.Stat_t
	_, _, _ = unix.RawSyscall(unix.SYS_FSTAT, uintptr(fd), uintptr(unsafe.Pointer(&stat)), 0)
	return fileOf(&stat)
}

func fileOf(stat *unix.Stat_t) File { return File{stat.Dev, stat.Ino, stat.Mode & unix.S_IFMT} }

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
