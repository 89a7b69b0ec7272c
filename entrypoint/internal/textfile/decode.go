package textfile

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
)

const littleEndianMark, bigEndianMark = "\xff\xfe", "\xfe\xff"

// IsUTF16 reports whether content begins with a byte-order mark of UTF-16.
func IsUTF16(content []byte) bool {
	return bytes.HasPrefix(content, []byte(littleEndianMark)) || bytes.HasPrefix(content, []byte(bigEndianMark))
}

// Decode returns content without its byte-order mark, and in UTF-8 if it was the UTF-16 that
// Windows PowerShell writes. Other bytes pass unchanged, since they need not be UTF-8.
func Decode(content []byte) string {
	s := string(content)
	if bytes.HasPrefix(content, []byte(littleEndianMark)) {
		s = fromUTF16(content, binary.LittleEndian)
	} else if bytes.HasPrefix(content, []byte(bigEndianMark)) {
		s = fromUTF16(content, binary.BigEndian)
	}
	return strings.TrimPrefix(s, "\ufeff")
}

func fromUTF16(content []byte, order binary.ByteOrder) string {
	units := make([]uint16, len(content)/2)
	for i := range units {
		units[i] = order.Uint16(content[2*i:])
	}
	return string(utf16.Decode(units))
}
