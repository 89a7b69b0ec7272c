package volume

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// fileID tells one file from all others, by whatever name it was reached.
type fileID struct{ device, number uint64 }

// inode is what a walk needs to know of a file.
type inode struct {
	fileID
	uid, gid    int
	mode, links uint32
	// mountRoot says that the file is a mount, even a bind mount within one file system. It needs Linux 5.8.
	mountRoot bool
}

// is reports whether the file has a type, such as unix.S_IFDIR.
func (i inode) is(fileType uint32) bool { return i.mode&unix.S_IFMT == fileType }

// procPath names the very file that is open, for a system call that takes no descriptor.
func (f file) procPath() string { return "/proc/self/fd/" + strconv.Itoa(f.fd) }

// inspect looks at a name in dir, or at dir itself if the name is empty. It follows no link.
func inspect(dir int, name string) (inode, error) {
	const flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_EMPTY_PATH
	const wanted = unix.STATX_TYPE | unix.STATX_MODE | unix.STATX_UID | unix.STATX_GID | unix.STATX_NLINK | unix.STATX_INO
	var extended unix.Statx_t
	if unix.Statx(dir, name, flags|unix.AT_NO_AUTOMOUNT, wanted, &extended) == nil {
		return inode{
			fileID:    fileID{unix.Mkdev(extended.Dev_major, extended.Dev_minor), extended.Ino},
			uid:       int(extended.Uid),
			links:     extended.Nlink,
			gid:       int(extended.Gid),
			mode:      uint32(extended.Mode),
			mountRoot: extended.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0,
		}, nil
	}
	// Only statx tells a bind mount, but an old kernel or a seccomp filter does not know that call,
	// and an old gVisor refuses AT_NO_AUTOMOUNT. Every kernel has fstatat, which never automounts.
	var stat unix.Stat_t
	err := unix.Fstatat(dir, name, &stat, flags)
	return inode{
		fileID: fileID{stat.Dev, stat.Ino},
		uid:    int(stat.Uid),
		links:  uint32(stat.Nlink),
		gid:    int(stat.Gid),
		mode:   stat.Mode,
	}, err
}
