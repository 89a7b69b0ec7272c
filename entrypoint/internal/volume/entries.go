package volume

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file makes the calls that a walk makes for each file. They take a name where the kernel
// listed it, since package unix would copy each to the heap.

// entryName ends in a NUL.
type entryName []byte

var itself = entryName{0}

func (n entryName) String() string { return string(n[:len(n)-1]) }

const (
	// An offset into the buffer takes the low bits of a key in listing.order.
	offsetBits  = 17
	listingSize = 1 << offsetBits
	// The fields of struct linux_dirent64, which begins with the inode's number.
	lengthAt, nameAt = 16, 19
)

// listing is some of a directory's entries, by inode, which is how they lie on the disk.
type listing struct {
	buffer []byte
	order  []uint64
}

func (l *listing) len() int { return len(l.order) }

func (l *listing) name(i int) entryName { return l.nameOf(int(l.order[i] % listingSize)) }

func (l *listing) nameOf(offset int) entryName {
	name := l.buffer[offset+nameAt:]
	return name[:bytes.IndexByte(name, 0)+1]
}

// next reads on, and reports whether there was more.
func (l *listing) next(dir int) (bool, error) {
	n, err := unix.Getdents(dir, l.buffer)
	l.order = l.order[:0]
	for at := 0; at < n; at += int(binary.NativeEndian.Uint16(l.buffer[at+lengthAt:])) {
		if name := l.nameOf(at); string(name) != ".\x00" && string(name) != "..\x00" {
			l.order = append(l.order, binary.NativeEndian.Uint64(l.buffer[at:])<<offsetBits|uint64(at))
		}
	}
	slices.Sort(l.order)
	return n > 0, err
}

// listings are used again and again. Their buffers are mapped, since the init that may follow
// would keep any from the heap for good.
type listings struct {
	mutex sync.Mutex
	free  []*listing
}

// read hands all the entries of a directory to use, in one or more parts.
func (all *listings) read(dir int, use func(*listing)) error {
	l, err := all.take()
	if err != nil {
		return err
	}
	defer all.putBack(l)
	for {
		if more, err := l.next(dir); !more {
			return err
		}
		use(l)
	}
}

func (all *listings) take() (l *listing, err error) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if last := len(all.free) - 1; last >= 0 {
		l, all.free = all.free[last], all.free[:last]
		return l, nil
	}
	buffer, err := unix.Mmap(-1, 0, listingSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	return &listing{buffer: buffer}, err
}

func (all *listings) putBack(l *listing) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	all.free = append(all.free, l)
}

func (all *listings) release() {
	for _, l := range all.free {
		_ = unix.Munmap(l.buffer) // It is ours to unmap.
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
