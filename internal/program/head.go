package program

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// head is the start of a file: as much as the kernel reads to tell what it is.
type head []byte

func readHead(path string) head { return readAt(path, 0, 256) }

// readAt returns what it can of length bytes at offset.
func readAt(path string, offset, length int64) []byte {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.NewSectionReader(file, offset, length))
	return content
}

// Same reports whether two files are one program, or copies of it. It compares only their sizes and
// their headers, which hold the size of each segment. In practice no two programs match in both.
func Same(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && first.Size() == second.Size() && bytes.Equal(readHead(a), readHead(b))
}

const elfHeaderSize = 64

func (h head) isELF() bool    { return len(h) >= elfHeaderSize && bytes.HasPrefix(h, []byte("\x7fELF")) }
func (h head) isScript() bool { return bytes.HasPrefix(h, []byte("#!")) }
func (h head) isBinary() bool { return bytes.IndexByte(h, 0) >= 0 }

// shebang splits a #! line as the kernel does: all that follows the interpreter is one argument.
func (h head) shebang() (interpreter, argument string) {
	line, _, _ := strings.Cut(string(h[len("#!"):]), "\n")
	line = strings.Trim(line, " \t")
	if gap := strings.IndexAny(line, " \t"); gap >= 0 {
		return line[:gap], strings.TrimLeft(line[gap:], " \t")
	}
	return line, ""
}

// Shebang returns the interpreter and the argument on the #! line of a file, if it has one.
func Shebang(path string) (interpreter, argument string, ok bool) {
	if head := readHead(path); head.isScript() {
		interpreter, argument = head.shebang()
		return interpreter, argument, true
	}
	return "", "", false
}

// architecture names the machine of an ELF file as Go and container images do.
func (h head) architecture() string {
	const byteOrderAt, bigEndian, machineAt = 5, 2, 18
	machine := binary.LittleEndian.Uint16(h[machineAt:])
	if h[byteOrderAt] == bigEndian {
		machine = binary.BigEndian.Uint16(h[machineAt:])
	}
	names := map[uint16]string{3: "386", 21: "ppc64le", 22: "s390x", 40: "arm", 62: "amd64", 183: "arm64", 243: "riscv64"}
	if name, known := names[machine]; known {
		return name
	}
	return fmt.Sprintf("ELF machine %d", machine)
}

// dynamicLoader returns the PT_INTERP of a native ELF file, or "". Package debug/elf would add
// half a megabyte to the binary for this.
func dynamicLoader(path string, header head) string {
	const tableAt, countAt = 32, 56               // In the file's header.
	const entrySize, offsetAt, sizeAt = 56, 8, 32 // In an entry of the table.
	const interpreterEntry, longestPath = 3, 4096
	order := binary.NativeEndian
	table := readAt(path, int64(order.Uint64(header[tableAt:])), int64(order.Uint16(header[countAt:]))*entrySize)
	for ; len(table) >= entrySize; table = table[entrySize:] {
		if order.Uint32(table) == interpreterEntry {
			name := readAt(path, int64(order.Uint64(table[offsetAt:])), int64(min(order.Uint64(table[sizeAt:]), longestPath)))
			return strings.TrimRight(string(name), "\x00")
		}
	}
	return ""
}
