package volume

import "golang.org/x/sys/unix"

// fileID tells one file from all others, by whatever name it was reached.
type fileID struct{ device, number uint64 }

// inode is what a walk needs to know of a file.
type inode struct {
	fileID
	uid   int
	links uint32
	isDir bool
	// mountRoot says that the file is a mount, even a bind mount within one file system. It needs Linux 5.8.
	mountRoot bool
}

// inspect looks at a name in dir, or at dir itself if the name is empty. It follows no link.
func inspect(dir int, name string) (inode, error) {
	const flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_EMPTY_PATH
	const wanted = unix.STATX_TYPE | unix.STATX_UID | unix.STATX_NLINK | unix.STATX_INO
	var extended unix.Statx_t
	if unix.Statx(dir, name, flags|unix.AT_NO_AUTOMOUNT, wanted, &extended) == nil {
		return inode{
			fileID:    fileID{unix.Mkdev(extended.Dev_major, extended.Dev_minor), extended.Ino},
			uid:       int(extended.Uid),
			links:     extended.Nlink,
			isDir:     extended.Mode&unix.S_IFMT == unix.S_IFDIR,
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
		isDir:  stat.Mode&unix.S_IFMT == unix.S_IFDIR,
	}, err
}
