package volume

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file makes the calls that a walk makes for each file. They take a name where the kernel
// listed it, since package unix would copy each to the heap.

// entryName ends in a NUL.
type entryName []byte

var itself = entryName{0}

func (n entryName) String() string { return string(n[:len(n)-1]) }

// listing reads directories through one buffer.
type listing struct {
	buffer []byte
	order  []uint64
}

const (
	// An offset into the buffer takes the low bits of a key in listing.order.
	offsetBits  = 20
	listingSize = 1 << offsetBits
	// The fields of struct linux_dirent64, which begins with the inode's number.
	lengthAt, nameAt = 16, 19
)

// each visits the entries of a directory. It takes them by inode, as they lie on the disk.
func (l *listing) each(dir int, visit func(entryName)) error {
	for {
		n, err := unix.Getdents(dir, l.buffer)
		if n <= 0 {
			return err
		}
		l.order = l.order[:0]
		for at := 0; at < n; at += int(binary.NativeEndian.Uint16(l.buffer[at+lengthAt:])) {
			l.order = append(l.order, binary.NativeEndian.Uint64(l.buffer[at:])<<offsetBits|uint64(at))
		}
		slices.Sort(l.order)
		for _, key := range l.order {
			name := l.buffer[key%listingSize+nameAt:]
			if name = name[:bytes.IndexByte(name, 0)+1]; string(name) != ".\x00" && string(name) != "..\x00" {
				visit(name)
			}
		}
	}
}

// inode is what a walk needs to know of a file.
type inode struct {
	device, number uint64
	uid            int
	links          uint32
	isDir          bool
	// mountRoot tells even a bind mount from the same file system, from Linux 5.8 on.
	mountRoot bool
}

func inspect(dir int, name entryName) (inode, error) {
	const flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_NO_AUTOMOUNT | unix.AT_EMPTY_PATH
	const wanted = unix.STATX_TYPE | unix.STATX_UID | unix.STATX_NLINK | unix.STATX_INO
	var x unix.Statx_t
	_, _, errno := unix.Syscall6(unix.SYS_STATX, uintptr(dir), uintptr(unsafe.Pointer(&name[0])), flags, wanted, uintptr(unsafe.Pointer(&x)), 0)
	if errno == 0 {
		return inode{
			unix.Mkdev(x.Dev_major, x.Dev_minor), x.Ino, int(x.Uid), x.Nlink,
			x.Mode&unix.S_IFMT == unix.S_IFDIR, x.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0,
		}, nil
	}
	var s unix.Stat_t // An old kernel or seccomp filter does not know statx.
	err := unix.Fstatat(dir, name.String(), &s, flags)
	//nolint:unconvert // Nlink has 32 bits on some architectures.
	return inode{s.Dev, s.Ino, int(s.Uid), uint32(s.Nlink), s.Mode&unix.S_IFMT == unix.S_IFDIR, false}, err
}

func chown(dir int, name entryName, owner Owner) error {
	_, _, errno := unix.Syscall6(unix.SYS_FCHOWNAT, uintptr(dir), uintptr(unsafe.Pointer(&name[0])),
		uintptr(owner.UID), uintptr(owner.GID), unix.AT_SYMLINK_NOFOLLOW, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
