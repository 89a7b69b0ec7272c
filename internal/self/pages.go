package self

import (
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
)

// DropPages unmaps the code and the constants of this binary. They stay in the page cache, and each page
// that is needed again comes back at a minor fault.
//
// The OOM killer takes the process with the largest RSS, which counts such pages. With all of them
// mapped, PID 1 is larger than many a worker, and its death would end the container.
func DropPages() {
	for _, pages := range droppable() {
		// If the call is refused, the pages only stay mapped.
		_, _, _ = unix.RawSyscall(unix.SYS_MADVISE, uintptr(pages.start), uintptr(pages.end-pages.start), unix.MADV_DONTNEED)
	}
}

// span is a range of addresses.
type span struct{ start, end uint64 }

// droppable returns the parts of the binary that are sure to equal its file. Without /proc there are none.
var droppable = sync.OnceValue(func() (spans []span) {
	const loaded, ownHeaders, writable = 1, 6, 2 // PT_LOAD, PT_PHDR and PF_W.
	mappings, _ := (&procfs.FS{KeepThread: true}).ReadFile("/proc/self/maps")
	segments := ownSegments()
	var base uint64 // It is 0 unless the binary is position-independent.
	for _, s := range segments {
		if s.kind == ownHeaders {
			base = uint64(uintptr(unsafe.Pointer(&segments[0]))) - s.address
		}
		pages := span{base + s.address - s.address%uint64(unix.Getpagesize()), base + s.address + s.fileSize}
		if s.kind == loaded && s.flags&writable == 0 && pages.isMappedFromFile(string(mappings)) {
			spans = append(spans, pages)
		}
	}
	return spans
})

// isMappedFromFile takes the content of /proc/self/maps. A packer such as UPX unpacks the binary into memory
// that has no file, and a dropped page of such memory would come back as zeros.
func (s span) isMappedFromFile(mappings string) bool {
	for line := range strings.Lines(mappings) {
		const addresses, inode = 0, 4
		fields := strings.Fields(line)
		from, to, _ := strings.Cut(fields[addresses], "-")
		start, _ := strconv.ParseUint(from, 16, 64)
		end, _ := strconv.ParseUint(to, 16, 64)
		if start <= s.start && s.end <= end {
			return fields[inode] != "0"
		}
	}
	return false
}

// segment is an ELF program header, as on every architecture that we build for.
type segment struct {
	kind, flags                   uint32
	_, address, _, fileSize, _, _ uint64
}

// ownSegments returns the headers that the kernel has loaded this binary by.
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
