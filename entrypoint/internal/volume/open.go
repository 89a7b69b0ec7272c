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

// Owner is whose a file is.
type Owner struct{ UID, GID int }

// Dir is an open directory. Errors of this package are *fs.PathError.
type Dir struct {
	fd   int
	path string
}

// Approach says how to get to a directory.
type Approach struct {
	// Create makes what is missing. Without it, the error for that is fs.ErrNotExist.
	Create bool
	// Rehearse replaces that error by the reason why Create would fail, if there is one.
	Rehearse bool
	// Owner, if set, is given the directories that are made.
	Owner *Owner
	// TrustedLinks follows the links that belong to root or to us, such as /var/run.
	TrustedLinks bool
}

// Open returns the directory at path.
func (a Approach) Open(path string) (*Dir, error) {
	const mostLinks = 40 // As in the kernel.
	d := &Dir{fd: unix.AT_FDCWD}
	for links, rest := 0, components(path); len(rest) > 0; {
		name := rest[0]
		rest = rest[1:]
		target, err := a.enter(d, name, len(rest) == 0)
		if target != "" {
			if rest, links = append(components(target), rest...), links+1; links > mostLinks {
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

// components returns where path starts, and then its names.
func components(path string) []string {
	start := "."
	if filepath.IsAbs(path) {
		start = "/"
	}
	return append([]string{start}, strings.FieldsFunc(path, func(r rune) bool { return r == '/' })...)
}

// enter moves d on to name, or returns the target if that is a link to follow.
func (a Approach) enter(d *Dir, name string, last bool) (target string, err error) {
	const flags = unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC
	fd, err := unix.Openat(d.fd, name, flags, 0)
	made := false
	if err == unix.ENOENT && a.Create {
		// Another replica may be making it on the same volume.
		if err = d.makeDir(name, last); err == nil || err == unix.EEXIST {
			made = err == nil
			fd, err = unix.Openat(d.fd, name, flags, 0)
		}
	} else if err == unix.ENOENT && a.Rehearse {
		if refusal := unix.Faccessat(d.fd, ".", unix.W_OK, 0); refusal != nil {
			err = refusal
		}
	}
	if err != nil {
		return "", err
	}
	var stat unix.Stat_t
	switch err = unix.Fstat(fd, &stat); {
	case err != nil:
	case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
		if made && a.Owner != nil {
			_ = unix.Fchownat(fd, "", a.Owner.UID, a.Owner.GID, unix.AT_EMPTY_PATH) // Anyone may read it.
		}
		fd, d.fd, d.path = d.fd, fd, d.pathOf(name)
	case stat.Mode&unix.S_IFMT != unix.S_IFLNK:
		err = unix.ENOTDIR
	case !a.TrustedLinks:
		err = ErrLink
	case stat.Uid == 0 || int(stat.Uid) == os.Geteuid():
		target, err = readLink(fd)
	default:
		err = fmt.Errorf("%w, since uid %d owns it", ErrLink, stat.Uid)
	}
	_ = unix.Close(fd)
	return target, err
}

// makeDir lets anyone pass through a directory that is only on the way, whatever the umask.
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

// IsRoot reports whether it is /, by whatever name it was reached.
func (d *Dir) IsRoot() bool {
	var own, root unix.Stat_t
	return unix.Fstat(d.fd, &own) == nil && unix.Stat("/", &root) == nil && own.Dev == root.Dev && own.Ino == root.Ino
}

// SetMode changes the mode if it is another. Like chmod(1), it keeps the set-group-ID bit, which is
// how a pod's fsGroup reaches new files.
func (d *Dir) SetMode(mode uint32) error {
	var stat unix.Stat_t
	err := unix.Fstat(d.fd, &stat)
	if mode |= stat.Mode & unix.S_ISGID; err == nil && stat.Mode&^unix.S_IFMT != mode {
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
