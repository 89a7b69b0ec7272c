package volume

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"

	"golang.org/x/sys/unix"

	"initbox/internal/text"
)

// File is a file to be written.
type File struct {
	Name, Content string
	Mode          fs.FileMode
	// Owner may be nil.
	Owner *Owner
}

// Replace puts the file in place in one step, or leaves all as it was. A link of that name is
// replaced, and not followed.
func (d *Dir) Replace(f File) error {
	return d.install(f, func(temporary *os.File) error {
		if err := temporary.Close(); err != nil { // NFS tells of a failed write only now.
			return err
		}
		return unix.Renameat(d.fd, temporary.Name(), d.fd, f.Name)
	})
}

// ReplaceOrOverwrite is Replace, except for a file that is mounted by itself and so cannot be
// replaced. Such a file is overwritten in place, and keeps its mode and its owner.
func (d *Dir) ReplaceOrOverwrite(f File) error {
	old, _ := inspect(d.fd, f.Name) // There need be none.
	if !old.mountRoot {
		if err := d.Replace(f); !errors.Is(err, unix.EBUSY) { // That is how Linux before 5.8 tells of a mount.
			return err
		}
	}
	return d.overwrite(f, old.fileID)
}

// Add puts the file in place in one step, unless the name exists. Another replica may just have written it.
func (d *Dir) Add(f File) error {
	return d.install(f, func(temporary *os.File) error {
		// No later start will write this file again, so a crash of the node must not leave it empty.
		if err := cmp.Or(temporary.Sync(), temporary.Close()); err != nil {
			return err
		}
		if unix.Renameat2(d.fd, temporary.Name(), d.fd, f.Name, unix.RENAME_NOREPLACE) == nil {
			return nil
		}
		if _, err := inspect(d.fd, f.Name); err == nil {
			return unix.Unlinkat(d.fd, temporary.Name(), 0)
		}
		return unix.Renameat(d.fd, temporary.Name(), d.fd, f.Name) // Some file systems, such as NFS, lack RENAME_NOREPLACE.
	})
}

// IsMounted reports whether a file is mounted on name, as far as the kernel tells.
func (d *Dir) IsMounted(name string) bool {
	file, err := inspect(d.fd, name)
	return err == nil && file.mountRoot
}

// install writes f to a temporary file, and calls finish to close and rename that file.
func (d *Dir) install(f File, finish func(temporary *os.File) error) error {
	name := fmt.Sprintf(".initbox-%x", rand.Uint64())
	fd, err := unix.Openat(d.fd, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return d.errorAt(".", err)
	}
	temporary := os.NewFile(uintptr(fd), name)
	defer temporary.Close()
	err = fill(temporary, f)
	if err == nil {
		err = finish(temporary)
	}
	if err != nil {
		_ = unix.Unlinkat(d.fd, name, 0) // The first error is the one to tell.
	}
	return d.errorAt(f.Name, text.Cause(err))
}

func fill(file *os.File, f File) error {
	if _, err := file.WriteString(f.Content); err != nil {
		return err
	}
	// The mode is set before the owner, since changing the mode of another user's file needs CAP_FOWNER.
	if err := file.Chmod(f.Mode.Perm()); err != nil || f.Owner == nil {
		return err
	}
	const readableByAll = 0o004
	if err := file.Chown(f.Owner.UID, f.Owner.GID); err != nil && f.Mode&readableByAll == 0 {
		return fmt.Errorf("it cannot be given to uid %d (%w), who could not read it; grant CAP_CHOWN", f.Owner.UID, text.Cause(err))
	}
	return nil
}

// overwrite writes into the file that was found mounted, and into no other. Another container on
// the volume could put a hard link to a file of root's in its place.
func (d *Dir) overwrite(f File, mounted fileID) error {
	fd, err := unix.Openat(d.fd, f.Name, unix.O_WRONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return d.errorAt(f.Name, err)
	}
	file := os.NewFile(uintptr(fd), f.Name)
	defer file.Close()
	opened, err := inspect(fd, "")
	isTheMountedFile := opened.mountRoot || opened.fileID == mounted
	if err != nil || !isTheMountedFile {
		return d.errorAt(f.Name, cmp.Or(err, errors.New("it was replaced a moment ago; start again")))
	}
	return d.errorAt(f.Name, text.Cause(cmp.Or(refill(file, f.Content), file.Close())))
}

// refill replaces the content of file. It first writes the part that makes the file longer, so a full
// volume is found while the old content is still whole.
func refill(file *os.File, content string) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("what is mounted there is not a regular file; check the mount")
	}
	overlap := min(info.Size(), int64(len(content)))
	if _, err := file.WriteAt([]byte(content[overlap:]), overlap); err != nil {
		_ = file.Truncate(info.Size()) // The first error is the one to tell.
		return err
	}
	if _, err := file.WriteAt([]byte(content[:overlap]), 0); err != nil {
		return err
	}
	return file.Truncate(int64(len(content)))
}
