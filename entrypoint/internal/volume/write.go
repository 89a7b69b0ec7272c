package volume

import (
	"cmp"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"

	"golang.org/x/sys/unix"

	"initbox/internal/text"
)

// Replace puts a file in the place of name in one step, or leaves all as it was. A link of that
// name is replaced, and not followed. owner may be nil.
func (d *Dir) Replace(name, content string, mode fs.FileMode, owner *Owner) error {
	temporary := fmt.Sprintf(".initbox-%x", rand.Uint64())
	fd, err := unix.Openat(d.fd, temporary, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return d.errorAt(".", err)
	}
	file := os.NewFile(uintptr(fd), temporary)
	if err = cmp.Or(fill(file, content, mode, owner), file.Close()); err == nil {
		err = unix.Renameat(d.fd, temporary, d.fd, name)
	}
	if err != nil {
		_ = unix.Unlinkat(d.fd, temporary, 0) // The first error is the one to tell.
	}
	return d.errorAt(name, text.Cause(err))
}

func fill(file *os.File, content string, mode fs.FileMode, owner *Owner) error {
	if _, err := file.WriteString(content); err != nil {
		return err
	}
	// The mode comes first: once the file is another's, that needs CAP_FOWNER.
	if err := file.Chmod(mode.Perm()); err != nil || owner == nil {
		return err
	}
	const readableByAll = 0o004
	if err := file.Chown(owner.UID, owner.GID); err != nil && mode&readableByAll == 0 {
		return fmt.Errorf("it cannot be given to uid %d (%w), who could not read it; grant CAP_CHOWN", owner.UID, text.Cause(err))
	}
	return nil
}
