// Package procfs reads the few things that initbox needs from /proc and its like.
package procfs

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Self stands for the calling process where a PID is wanted.
const Self = 0

// FS reads the kernel's files through buffers that it reuses, so it serves one goroutine, and the
// bytes that a method returns last until the next call. The zero value reads the real files.
// What the watchdog uses of it allocates nothing.
type FS struct {
	// Root is put before every path.
	Root string
	// KeepThread hides the system calls from Go's scheduler, which would otherwise answer a
	// slow one with a new thread. No other goroutine runs meanwhile.
	KeepThread bool

	path, data []byte
	names      map[string]string
	stat       unix.Stat_t
}

// ReadFile returns the content of the file at an absolute path.
func (fs *FS) ReadFile(path string) ([]byte, error) {
	fs.path = append(append(fs.path[:0], fs.Root...), path...)
	return fs.readAll(unix.SYS_READ)
}

// ReadNumber returns the content of a file that holds one number, if it does.
func (fs *FS) ReadNumber(path string) (int, bool) {
	content, _ := fs.ReadFile(path)
	return number(bytes.TrimSpace(content))
}

// at points fs at /proc/PID/name.
func (fs *FS) at(pid int, name string) *FS {
	fs.path = append(append(fs.path[:0], fs.Root...), "/proc/"...)
	if pid == Self {
		fs.path = append(fs.path, "self"...)
	} else {
		fs.path = strconv.AppendInt(fs.path, int64(pid), 10)
	}
	fs.path = append(fs.path, name...)
	return fs
}

// readAll reads the file at fs.path to its end, with read or getdents64.
func (fs *FS) readAll(read uintptr) ([]byte, error) { return fs.read(read, false) }

// read saves the last system call when the kernel is known to give the file in one piece.
func (fs *FS) read(trap uintptr, onePiece bool) ([]byte, error) {
	const room = 2048
	fd, err := fs.callOnPath(unix.SYS_OPENAT, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _, _ = fs.call(unix.SYS_CLOSE, fd, 0, 0, 0) }()
	for fs.data = fs.data[:0]; ; {
		fs.data = slices.Grow(fs.data, room)
		free := fs.data[len(fs.data):cap(fs.data)]
		n, err := fs.call(trap, fd, uintptr(unsafe.Pointer(&free[0])), uintptr(len(free)), 0)
		if err != nil {
			return nil, err
		}
		fs.data = fs.data[:len(fs.data)+int(n)]
		if n == 0 || onePiece && int(n) < len(free) {
			return fs.data, nil
		}
	}
}

// readLink returns the target of the link at fs.path.
func (fs *FS) readLink() ([]byte, error) {
	fs.data = slices.Grow(fs.data[:0], unix.PathMax)
	target := fs.data[:unix.PathMax]
	n, err := fs.callOnPath(unix.SYS_READLINKAT, uintptr(unsafe.Pointer(&target[0])), unix.PathMax)
	return target[:n], err
}

// readNumbers appends the entries of the directory at fs.path whose names are numbers.
func (fs *FS) readNumbers(numbers []int) ([]int, error) {
	const lengthAt, nameAt = unsafe.Offsetof(unix.Dirent{}.Reclen), unsafe.Offsetof(unix.Dirent{}.Name)
	entries, err := fs.readAll(unix.SYS_GETDENTS64)
	for len(entries) > 0 {
		length := binary.NativeEndian.Uint16(entries[lengthAt:])
		name, _, _ := bytes.Cut(entries[nameAt:length], []byte{0})
		if n, ok := number(name); ok {
			numbers = append(numbers, n)
		}
		entries = entries[length:]
	}
	return numbers, err
}

// callOnPath makes a system call of the *at family on fs.path.
//
//go:uintptrescapes
func (fs *FS) callOnPath(trap, a, b uintptr) (uintptr, error) {
	workingDirectory := unix.AT_FDCWD
	fs.path = append(fs.path, 0)
	return fs.call(trap, uintptr(workingDirectory), uintptr(unsafe.Pointer(&fs.path[0])), a, b)
}

//go:uintptrescapes
func (fs *FS) call(trap, a, b, c, d uintptr) (uintptr, error) {
	syscall := unix.Syscall6
	if fs.KeepThread {
		syscall = unix.RawSyscall6
	}
	for {
		switch result, _, errno := syscall(trap, a, b, c, d, 0, 0); errno {
		case 0:
			return result, nil
		case unix.EINTR:
		default:
			return 0, errno
		}
	}
}

// number is strconv.Atoi for digits alone, without the allocation of an error.
func number(digits []byte) (n int, ok bool) {
	const mostDigits = 18
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		n = n*10 + int(digit-'0')
	}
	return n, len(digits) > 0 && len(digits) <= mostDigits
}
