package self

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// segment is an ELF program header, as on every architecture that we build for.
type segment struct {
	kind, flags                   uint32
	_, address, _, fileSize, _, _ uint64
}

// DropPages unmaps the code and the constants of this binary. They stay in the page cache, and each page
// that is needed again comes back at a minor fault.
//
// The OOM killer takes the process with the largest RSS, which counts such pages. With all of them
// mapped, PID 1 is larger than many a worker, and its death would end the container.
func DropPages() {
	const loaded, ownHeaders, writable = 1, 6, 2 // PT_LOAD, PT_PHDR and PF_W.
	segments := ownSegments()
	var base uint64 // It is 0 unless the binary is position-independent.
	for _, s := range segments {
		if s.kind == ownHeaders {
			base = uint64(uintptr(unsafe.Pointer(&segments[0]))) - s.address
		}
		// Only a segment that was never writable is sure to equal the file.
		if s.kind == loaded && s.flags&writable == 0 {
			intoPage := s.address % uint64(unix.Getpagesize())
			// If the call is refused, the pages only stay mapped.
			_, _, _ = unix.RawSyscall(unix.SYS_MADVISE, uintptr(base+s.address-intoPage), uintptr(s.fileSize+intoPage), unix.MADV_DONTNEED)
		}
	}
}

// ownSegments returns the headers that the kernel has loaded this binary by. It needs no /proc.
func ownSegments() []segment {
	const headersAt, headerCount = 3, 5 // AT_PHDR and AT_PHNUM.
	var address, count uintptr
	entries, _ := unix.Auxv() // Without them there are no segments to drop.
	for _, entry := range entries {
		switch entry[0] {
		case headersAt:
			address = entry[1]
		case headerCount:
			count = entry[1]
		}
	}
	return unsafe.Slice((*segment)(unsafe.Add(nil, address)), count)
}
