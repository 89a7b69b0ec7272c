// Package textfile reads a file that a user named, which may be in UTF-16, or turn out to be /dev/zero.
package textfile

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"initbox/internal/text"
)

const sizeLimit = 1 << 20

var (
	errTooLarge = errors.New("it is over 1 MiB; check that it is the right file")
	errFolder   = errors.New("it is a directory; name a file (Docker makes a directory when the source of a mount is missing)")
)

// Read returns the content of a file. Its errors do not repeat the path.
func Read(file io.Reader) (string, error) {
	content, err := io.ReadAll(io.LimitReader(file, sizeLimit+1))
	switch {
	case errors.Is(err, unix.EISDIR):
		return "", errFolder
	case len(content) > sizeLimit:
		return "", errTooLarge
	}
	return string(content), text.Cause(err)
}

// Decode returns content without its byte-order mark, and in UTF-8 if it was the UTF-16 that
// Windows PowerShell writes. Other bytes pass unchanged, since they need not be UTF-8.
func Decode(content string) string {
	decoded, _, _ := transform.String(unicode.BOMOverride(transform.Nop), content) // It replaces what is malformed.
	return decoded
}
