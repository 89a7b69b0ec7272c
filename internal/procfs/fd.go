package procfs

import (
	"cmp"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Descriptors lists the open descriptors of a process.
func (fs *FS) Descriptors(pid int) ([]int, error) { return fs.readNumbers(fs.pathOf(pid, "/fd")) }

// File identifies the file that a descriptor is open on. It stays the same when the file is renamed or removed.
type File struct {
	Device, Inode uint64
	// Type is the kind of file, such as unix.S_IFIFO.
	Type uint32
}

// File identifies the file behind a descriptor of a process.
func (fs *FS) File(pid, fd int) (File, error) {
	return fs.FileAt(fs.pathOf(pid, "/fd/"+strconv.Itoa(fd)))
}

// FileAt identifies the file that a path leads to. Root is not put before the path.
func (fs *FS) FileAt(path string) (File, error) {
	return perform(fs, func() (File, error) { return fs.identify(unix.AT_FDCWD, path, 0) })
}

// OwnFile identifies the file behind a descriptor of the caller, and needs no /proc. For a closed descriptor
// it returns the zero File.
func OwnFile(fd int) File {
	file, _ := (&FS{KeepThread: true}).identify(fd, "", unix.AT_EMPTY_PATH)
	return file
}

// identify uses only what the kernel has cached. A file server may hang, or be among the processes that we
// are about to end.
func (fs *FS) identify(dir int, path string, flags uintptr) (File, error) {
	var x unix.Statx_t
	_, err := fs.callAt(unix.SYS_STATX, dir, path, flags|unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE|unix.STATX_INO, uintptr(unsafe.Pointer(&x)))
	// A seccomp filter may deny statx, and an old gVisor refuses its flag.
	if err != unix.ENOSYS && err != unix.EPERM && err != unix.EINVAL {
		return File{unix.Mkdev(x.Dev_major, x.Dev_minor), x.Ino, uint32(x.Mode) & unix.S_IFMT}, err
	}
	stat, err := fs.stat(dir, path, flags)
	return File{stat.Dev, stat.Ino, stat.Mode & unix.S_IFMT}, err
}

func (fs *FS) stat(dir int, path string, flags uintptr) (stat unix.Stat_t, err error) {
	_, err = fs.callAt(unix.SYS_NEWFSTATAT, dir, path, uintptr(unsafe.Pointer(&stat)), flags, 0)
	return stat, err
}

// OpenFile is a descriptor of a process.
type OpenFile struct {
	File
	FD          int
	Read, Write bool
}

// OpenFiles returns the descriptors that a process has on wanted files. It stops once it has looked at the
// lowest most descriptors. If some may not be seen, it returns the others with EACCES.
func (fs *FS) OpenFiles(pid, most int, wanted func(File) bool) ([]OpenFile, error) {
	return perform(fs, func() (files []OpenFile, err error) {
		dir, err := fs.callAt(unix.SYS_OPENAT, unix.AT_FDCWD, fs.pathOf(pid, "/fd"), unix.O_RDONLY|unix.O_CLOEXEC, 0, 0)
		if err != nil {
			return nil, err
		}
		defer func() { _, _ = fs.call(unix.SYS_CLOSE, dir, 0, 0, 0, 0) }()
		var denied error
		var entries [1024]byte
		for seen := 0; seen < most; {
			n, err := fs.call(unix.SYS_GETDENTS64, dir, uintptr(unsafe.Pointer(&entries)), uintptr(len(entries)), 0, 0)
			if n == 0 {
				return files, cmp.Or(err, denied)
			}
			for _, fd := range numbersIn(entries[:n]) {
				seen++
				file, err := fs.identify(int(dir), strconv.Itoa(fd), 0)
				if err == unix.EACCES {
					denied = err
				} else if err == nil && wanted(file) {
					read, write := fs.access(pid, int(dir), fd)
					files = append(files, OpenFile{file, fd, read, write})
				}
			}
		}
		return files, denied
	})
}

// access reports what a descriptor was opened for. Linux shows that in the mode of the descriptor's link, which is
// far quicker to get than its fdinfo. gVisor gives each link all permissions.
func (fs *FS) access(pid, dir, fd int) (read, write bool) {
	link, err := fs.stat(dir, strconv.Itoa(fd), unix.AT_SYMLINK_NOFOLLOW)
	if err == nil && link.Mode&unix.S_IRWXO == 0 {
		return link.Mode&unix.S_IRUSR != 0, link.Mode&unix.S_IWUSR != 0
	}
	direct := FS{Root: fs.Root, KeepThread: fs.KeepThread} // This runs on the worker already.
	info, _ := direct.read(fs.pathOf(pid, "/fdinfo/"+strconv.Itoa(fd)), inPieces)
	flags, err := strconv.ParseUint(string(valueAfter(info, "flags:")), 8, 32)
	mode := flags & unix.O_ACCMODE
	return err == nil && mode != unix.O_WRONLY, err == nil && mode != unix.O_RDONLY
}

// PollPipe returns what poll(2) tells a writer of the pipe behind a descriptor of a process: POLLOUT unless the
// pipe is full, and POLLERR if it has no reader.
func (fs *FS) PollPipe(pid, fd int) (events int16, err error) {
	path := fs.pathOf(pid, "/fd/"+strconv.Itoa(fd))
	return perform(fs, func() (int16, error) {
		own, err := fs.callAt(unix.SYS_OPENAT, unix.AT_FDCWD, path, unix.O_WRONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0, 0)
		if err == unix.ENXIO { // The kernel refuses to open a named pipe that has no reader.
			return unix.POLLERR, nil
		}
		if err != nil {
			return 0, err
		}
		defer func() { _, _ = fs.call(unix.SYS_CLOSE, own, 0, 0, 0, 0) }()
		state, noWait := unix.PollFd{Fd: int32(own), Events: unix.POLLOUT}, unix.Timespec{}
		_, err = fs.call(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&state)), 1, uintptr(unsafe.Pointer(&noWait)), 0, 0)
		return state.Revents, err
	})
}
