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

// File is a file to be written. It goes to the Guard's user, if there is one.
type File struct {
	Name, Content string
	Mode          fs.FileMode
	// IsExact says that Mode was asked for. Otherwise the file is no wider than the one that it replaces.
	IsExact bool
	// IsPrivate says that Mode must hold even for a mounted file, which otherwise keeps its mode and its owner.
	IsPrivate bool
}

// CheckWritable reports why no file of this name could be written.
func (d *Dir) CheckWritable(name string) error {
	old, err := inspect(d.fd, name)
	switch {
	case err == nil && !old.is(unix.S_IFREG):
		return d.errorAt(name, errNotRegular)
	case old.mountRoot:
		return d.errorAt(name, unix.Faccessat(d.fd, name, unix.W_OK, 0))
	}
	return d.errorAt(".", unix.Faccessat(d.fd, ".", unix.W_OK, 0))
}

// Replace puts the file in place in one step, or leaves all as it was. A file that is mounted by itself
// cannot be replaced, and is overwritten.
func (d *Dir) Replace(f File) error {
	old, err := inspect(d.fd, f.Name)
	if err == nil && !f.IsExact {
		f.Mode &= fs.FileMode(old.mode)
	}
	if !old.mountRoot {
		err := d.install(f, func(temporary *os.File) error {
			if err := temporary.Close(); err != nil { // NFS tells of a failed write only now.
				return err
			}
			return unix.Renameat(d.fd, temporary.Name(), d.fd, f.Name)
		})
		if !errors.Is(err, unix.EBUSY) { // That is how Linux before 5.8 tells of a mount.
			return err
		}
	}
	return d.errorAt(f.Name, text.Cause(d.overwrite(f, old)))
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

// install writes f to a temporary file, and calls finish to close and rename that file.
func (d *Dir) install(f File, finish func(temporary *os.File) error) error {
	name := fmt.Sprintf(".initbox-%x", rand.Uint64())
	fd, err := unix.Openat(d.fd, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return d.errorAt(".", err)
	}
	temporary := os.NewFile(uintptr(fd), name)
	defer temporary.Close()
	_, err = temporary.WriteString(f.Content)
	if err == nil {
		err = d.setRights(temporary, f.Mode)
	}
	if err == nil {
		err = finish(temporary)
	}
	if err != nil {
		_ = unix.Unlinkat(d.fd, name, 0) // The first error is the one to tell.
	}
	return d.errorAt(f.Name, text.Cause(err))
}

// setRights sets the mode before the owner, since changing the mode of another user's file needs CAP_FOWNER.
func (d *Dir) setRights(file *os.File, mode fs.FileMode) error {
	user := d.guard.User
	if err := file.Chmod(mode.Perm()); err != nil || user == nil {
		return err
	}
	const readableByAll = 0o004
	if err := file.Chown(user.UID, user.GID); err != nil && mode&readableByAll == 0 {
		return fmt.Errorf("it cannot be given to uid %d (%w), who could not read it; grant CAP_CHOWN", user.UID, text.Cause(err))
	}
	return nil
}

// overwrite writes into the file that was found mounted, and into no other. Another container on
// the volume could put a hard link to a file of root's in its place.
// The write is not one step, so two containers that write the same mounted file at once can each see a mix.
func (d *Dir) overwrite(f File, mounted inode) error {
	if !mounted.is(unix.S_IFREG) {
		return errNotRegular
	}
	fd, err := d.reopen(f.Name, mounted.fileID, unix.O_WRONLY)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), f.Name)
	defer file.Close()
	hasRights := fs.FileMode(mounted.mode).Perm() == f.Mode.Perm() && (d.guard.User == nil || mounted.uid == d.guard.User.UID)
	if (f.IsExact || f.IsPrivate) && !hasRights {
		if err := d.setRights(file, f.Mode); err != nil {
			return fmt.Errorf("it is mounted, and cannot get the mode %04o (%w); give it that mode outside, or name its present mode after DST", f.Mode.Perm(), text.Cause(err))
		}
	}
	return cmp.Or(refill(file, f.Content), file.Close())
}

// refill replaces the content of file. It first writes the part that makes the file longer, so a full
// volume is found while the old content is still whole.
func refill(file *os.File, content string) error {
	info, err := file.Stat()
	if err != nil {
		return err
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
