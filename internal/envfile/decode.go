package envfile

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
)

// decode returns content with LF line ends, and in UTF-8 if it was the UTF-16 that Windows
// PowerShell writes. Other bytes pass unchanged, since a variable need not be text.
func decode(content []byte) string {
	s := string(content)
	if bytes.HasPrefix(content, []byte{0xff, 0xfe}) {
		s = fromUTF16(content, binary.LittleEndian)
	} else if bytes.HasPrefix(content, []byte{0xfe, 0xff}) {
		s = fromUTF16(content, binary.BigEndian)
	}
	return strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(s)
}

func fromUTF16(content []byte, order binary.ByteOrder) string {
	units := make([]uint16, len(content)/2)
	for i := range units {
		units[i] = order.Uint16(content[2*i:])
	}
	return string(utf16.Decode(units))
}
