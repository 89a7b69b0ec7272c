// Package volume lets root work in directories that the workload can write to, and so may have laid
// traps in. Each step is taken from a descriptor of the directory before, by a call that follows
// no link, so no swap between two steps can lead it elsewhere.
package volume

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrLink is the cause for a path that leads through a link which may not be followed.
var ErrLink = errors.New("it is a symbolic link, which is not followed")

// Owner is the user and the group that a file belongs to.
type Owner struct{ UID, GID int }

// Dir is an open directory. Errors of this package are *fs.PathError.
type Dir struct {
	fd   int
	path string
}

// OpenOptions says how to open a directory.
type OpenOptions struct {
	// Create makes the missing directories. Without Create, a missing directory gives fs.ErrNotExist.
	Create bool
	// CheckCreate, without Create, replaces fs.ErrNotExist by the error that Create would meet, if any.
	CheckCreate bool
	// Owner, if set, is given the directories that are made.
	Owner *Owner
	// TrustedLinks follows the links that belong to root or to us, such as /var/run.
	TrustedLinks bool
}

// Open returns the directory at path.
func (o OpenOptions) Open(path string) (*Dir, error) {
	const mostLinks = 40 // As in the kernel.
	d := &Dir{fd: unix.AT_FDCWD}
	for links, rest := 0, components(path); len(rest) > 0; {
		name := rest[0]
		rest = rest[1:]
		target, err := o.enter(d, name, len(rest) == 0)
		if target != "" {
			rest = append(components(target), rest...)
			links++
			if links > mostLinks {
				err = unix.ELOOP
			}
		}
		if err != nil {
			d.Close()
			return nil, d.errorAt(name, err)
		}
	}
	return d, nil
}

// components returns "/" or ".", and then the names in path.
func components(path string) []string {
	start := "."
	if filepath.IsAbs(path) {
		start = "/"
	}
	return append([]string{start}, strings.FieldsFunc(path, func(r rune) bool { return r == '/' })...)
}

// enter moves d to its subdirectory name. If name is a link that may be followed, enter returns the
// link's target instead.
func (o OpenOptions) enter(d *Dir, name string, last bool) (target string, err error) {
	const flags = unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC
	fd, err := unix.Openat(d.fd, name, flags, 0)
	made := false
	if err == unix.ENOENT && o.Create {
		// Another replica may be making it on the same volume.
		err = d.makeDir(name, last)
		if err == nil || err == unix.EEXIST {
			made = err == nil
			fd, err = unix.Openat(d.fd, name, flags, 0)
		}
	} else if err == unix.ENOENT && o.CheckCreate {
		if refusal := unix.Faccessat(d.fd, ".", unix.W_OK, 0); refusal != nil {
			err = refusal
		}
	}
	if err != nil {
		return "", err
	}
	var stat unix.Stat_t
	err = unix.Fstat(fd, &stat)
	switch {
	case err != nil:
	case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
		if made && o.Owner != nil {
			_ = unix.Fchownat(fd, "", o.Owner.UID, o.Owner.GID, unix.AT_EMPTY_PATH) // If this fails, the user can still read the directory.
		}
		d.path = d.pathOf(name)
		d.fd, fd = fd, d.fd // Now fd is the parent, which is closed below.
	case stat.Mode&unix.S_IFMT != unix.S_IFLNK:
		err = unix.ENOTDIR
	case !o.TrustedLinks:
		err = ErrLink
	case stat.Uid == 0 || int(stat.Uid) == os.Geteuid():
		target, err = readLink(fd)
	default:
		err = fmt.Errorf("%w, since uid %d owns it", ErrLink, stat.Uid)
	}
	_ = unix.Close(fd)
	return target, err
}

// makeDir creates a directory. Unless it is the last in the path, anyone may read and enter it, whatever the umask.
func (d *Dir) makeDir(name string, last bool) error {
	if !last {
		mask := unix.Umask(0)
		defer unix.Umask(mask)
		unix.Umask(mask &^ 0o555)
	}
	return unix.Mkdirat(d.fd, name, 0o777)
}

func readLink(fd int) (string, error) {
	target := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(fd, "", target)
	return string(target[:max(n, 0)]), err
}

// Close releases the directory.
func (d *Dir) Close() { _ = unix.Close(d.fd) }

// IsRoot reports whether the directory is /, by whatever name it was reached.
func (d *Dir) IsRoot() bool {
	var own, root unix.Stat_t
	return unix.Fstat(d.fd, &own) == nil && unix.Stat("/", &root) == nil && own.Dev == root.Dev && own.Ino == root.Ino
}

// SetMode changes the directory's mode if it differs. Like chmod(1), it keeps the set-group-ID bit, which is
// how a pod's fsGroup reaches new files.
func (d *Dir) SetMode(mode uint32) error {
	var stat unix.Stat_t
	err := unix.Fstat(d.fd, &stat)
	mode |= stat.Mode & unix.S_ISGID
	if err == nil && stat.Mode&^unix.S_IFMT != mode {
		err = unix.Fchmodat(d.fd, ".", mode, 0)
	}
	return d.errorAt(".", err)
}

func (d *Dir) pathOf(name string) string {
	if name == "/" {
		return name
	}
	return filepath.Join(d.path, name)
}

func (d *Dir) errorAt(name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: "at", Path: d.pathOf(name), Err: err}
}
