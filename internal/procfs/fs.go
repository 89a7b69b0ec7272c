// Package procfs reads the few things that initbox needs from /proc and its like.
package procfs

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"initbox/internal/sys"
	"initbox/internal/threads"
)

// Self stands for the calling process where a PID is wanted.
const Self = 0

// FS reads the kernel's files through a buffer that it reuses. So it serves one goroutine at a time,
// and the bytes that a method returns last until the next call. The zero value reads the real files.
//
// A read can block for good: a process that is stuck on a hung mount may hold a lock that it needs.
type FS struct {
	// Root is put before every path.
	Root string
	// Worker, if set, makes the system calls, so that a call which blocks becomes an error.
	Worker *threads.Worker
	// KeepThread hides the system calls from Go's scheduler, which would otherwise start a
	// new thread when a call is slow. No other goroutine runs meanwhile.
	KeepThread bool
	// Failure is the first error that says nothing about the file: a stall, or a lack of descriptors or
	// memory. While it is set, a process or a file that seemed to be missing may exist. The caller clears it.
	Failure error

	buffer []byte
}

// ReadFile returns the content of the file at an absolute path.
func (fs *FS) ReadFile(path string) ([]byte, error) { return fs.read(fs.Root+path, inPieces) }

// ReadNumber returns the content of a file that holds one number, if it does.
func (fs *FS) ReadNumber(path string) (int, bool) {
	content, _ := fs.ReadFile(path)
	return number(bytes.TrimSpace(content))
}

// pathOf returns /proc/PID/name.
func (fs *FS) pathOf(pid int, name string) string {
	if pid == Self {
		return fs.Root + "/proc/self" + name
	}
	return fs.Root + "/proc/" + strconv.Itoa(pid) + name
}

// perform runs work on fs.Worker, or without one on this goroutine, and records a Failure.
func perform[T any](fs *FS, work func() (T, error)) (T, error) {
	result, err := threads.Do(fs.Worker, work)
	if fs.Failure == nil && (err == threads.ErrStalled || sys.OutOfDescriptors(err) || err == unix.ENOMEM) {
		fs.Failure = err
	}
	return result, err
}

// fill lets work append to the emptied buffer, and returns the result. Work that stalls may still write to the
// buffer later, so the FS then starts a new one.
func (fs *FS) fill(work func(buffer []byte) ([]byte, error)) ([]byte, error) {
	lent := fs.buffer[:0]
	filled, err := perform(fs, func() ([]byte, error) { return work(lent) })
	fs.buffer = filled
	if err != nil {
		return nil, err
	}
	return filled, nil
}

// readMode says how to read a file to its end.
type readMode int

const (
	// inPieces reads until a read returns nothing.
	inPieces readMode = iota
	// inOnePiece takes a short read for the end, which saves a system call. It suits a file that the kernel gives out whole.
	inOnePiece
	// asDirectory reads all entries of a directory.
	asDirectory
)

func (fs *FS) read(path string, mode readMode) ([]byte, error) {
	const room = 2048
	trap := uintptr(unix.SYS_READ)
	if mode == asDirectory {
		trap = unix.SYS_GETDENTS64
	}
	return fs.fill(func(content []byte) ([]byte, error) {
		fd, err := fs.callAt(unix.SYS_OPENAT, unix.AT_FDCWD, path, unix.O_RDONLY|unix.O_CLOEXEC, 0, 0)
		if err != nil {
			return content, err
		}
		defer func() { _, _ = fs.call(unix.SYS_CLOSE, fd, 0, 0, 0, 0) }()
		for {
			content = slices.Grow(content, room)
			free := content[len(content):cap(content)]
			n, err := fs.call(trap, fd, uintptr(unsafe.Pointer(&free[0])), uintptr(len(free)), 0, 0)
			content = content[:len(content)+int(n)]
			hasWholePiece := mode == inOnePiece && int(n) < len(free)
			if n == 0 || hasWholePiece {
				return content, err
			}
		}
	})
}

// readLink returns the target of a link.
func (fs *FS) readLink(path string) ([]byte, error) {
	return fs.fill(func(target []byte) ([]byte, error) {
		target = slices.Grow(target, unix.PathMax)[:unix.PathMax]
		n, err := fs.callAt(unix.SYS_READLINKAT, unix.AT_FDCWD, path, uintptr(unsafe.Pointer(&target[0])), unix.PathMax, 0)
		return target[:n], err
	})
}

// readNumbers returns the entries of a directory whose names are numbers.
func (fs *FS) readNumbers(path string) ([]int, error) {
	entries, err := fs.read(path, asDirectory)
	return numbersIn(entries), err
}

func numbersIn(entries []byte) (numbers []int) {
	const lengthAt, nameAt = unsafe.Offsetof(unix.Dirent{}.Reclen), unsafe.Offsetof(unix.Dirent{}.Name)
	for len(entries) > 0 {
		length := binary.NativeEndian.Uint16(entries[lengthAt:])
		name, _, _ := bytes.Cut(entries[nameAt:length], []byte{0})
		if n, ok := number(name); ok {
			numbers = append(numbers, n)
		}
		entries = entries[length:]
	}
	return numbers
}

// callAt makes a system call of the *at family.
//
//go:uintptrescapes
func (fs *FS) callAt(trap uintptr, dir int, path string, a, b, c uintptr) (uintptr, error) {
	name, err := unix.BytePtrFromString(path)
	if err != nil {
		return 0, err
	}
	return fs.call(trap, uintptr(dir), uintptr(unsafe.Pointer(name)), a, b, c)
}

//go:uintptrescapes
func (fs *FS) call(trap, a, b, c, d, e uintptr) (uintptr, error) {
	enter := syscall.Syscall6
	if fs.KeepThread {
		enter = syscall.RawSyscall6
	}
	for {
		result, _, errno := enter(trap, a, b, c, d, e, 0)
		switch errno {
		case 0:
			return result, nil
		case unix.EINTR:
		default:
			return 0, errno
		}
	}
}

// valueAfter returns the rest of the line that has label, without the spaces around it. It is empty if no line has label.
func valueAfter(content []byte, label string) []byte {
	_, rest, _ := bytes.Cut(content, []byte(label))
	value, _, _ := bytes.Cut(rest, []byte{'\n'})
	return bytes.TrimSpace(value)
}

// number reads a count or an id, which has no sign.
func number(digits []byte) (n int, ok bool) {
	parsed, err := strconv.ParseUint(string(digits), 10, 63)
	if err != nil {
		return 0, false
	}
	return int(parsed), true
}
