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

// Dir is an open directory. Errors of this package are *fs.PathError.
type Dir struct {
	file
	path  string
	guard Guard
	// exposedAt is the first name on the way here that the user could have replaced, or "".
	exposedAt string
	// isBarred says that the user may not search some directory on the way here.
	isBarred bool
}

// file is a descriptor from O_PATH, and what it is open on.
type file struct {
	fd int
	inode
	// given says how much of the file --dir is about to give to the user.
	given gift
}

// Missing says what to do about a directory that does not exist.
type Missing int

const (
	// Fail gives fs.ErrNotExist.
	Fail Missing = iota
	// Create makes the directory, for this process's user.
	Create
	// createForUser makes the directory, and gives it to the Guard's user.
	createForUser
)

// route says how to follow a path.
type route struct {
	missing Missing
	// endsInFile leaves the last name unentered. It need not exist, nor be a directory.
	endsInFile bool
	// followsAnyLink is for a caller that judges the result by Dir.exposedAt and Dir.isBarred.
	followsAnyLink bool
}

// OpenDir returns the directory at path. It follows a link only if root or this process's user owns the
// link, and the Guard's user could not have put it there.
func (g Guard) OpenDir(path string, missing Missing) (*Dir, error) {
	d, _, err := g.walk(path, route{missing: missing})
	return d, err
}

// OpenParent returns the directory of the file at path, and the file's name there. It follows links as
// OpenDir does, the file's own too. It makes each missing directory for the Guard's user.
func (g Guard) OpenParent(path string) (d *Dir, name string, err error) {
	return g.walk(path, route{missing: createForUser, endsInFile: true})
}

func (g Guard) newWalk() *Dir { return &Dir{file: file{fd: unix.AT_FDCWD}, guard: g} }

func (g Guard) walk(path string, r route) (d *Dir, last string, err error) {
	d = g.newWalk()
	last, err = d.descend(path, r)
	if err != nil {
		d.Close()
		return nil, "", err
	}
	return d, last, nil
}

// descend moves d along path. If the route ends in a file, it returns that file's name.
func (d *Dir) descend(path string, r route) (last string, err error) {
	const mostLinks = 40 // As in the kernel.
	for links, rest := 0, components(path); len(rest) > 0; {
		name := rest[0]
		rest = rest[1:]
		isFile := r.endsInFile && len(rest) == 0
		entry, err := d.lookUp(name)
		if err == unix.ENOENT && !isFile && r.missing != Fail {
			entry, err = d.makeDir(name, r.missing, len(rest) == 0)
		}
		switch {
		case err == unix.ENOENT && isFile:
			return name, nil
		case err != nil:
		case entry.is(unix.S_IFLNK):
			var target string
			target, err = d.follow(entry, r)
			rest = append(components(target), rest...)
			links++
			if links > mostLinks {
				err = unix.ELOOP
			}
		case isFile:
			last = name
		case entry.is(unix.S_IFDIR):
			d.path = d.pathOf(name)
			d.file, entry = entry, d.file // Now entry is the parent, which is closed below.
		default:
			err = unix.ENOTDIR
		}
		entry.close()
		if err != nil {
			return "", d.errorAt(name, err)
		}
	}
	return last, nil
}

// Absolute is filepath.Abs without its cleaning, which would change what a .. after a link means.
func Absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	here, err := unix.Getwd()
	if err != nil { // A directory that was removed has no name.
		return path
	}
	return strings.TrimSuffix(here, "/") + "/" + path
}

// components returns "/" or ".", and then the names in path.
func components(path string) []string {
	start := "."
	if filepath.IsAbs(path) {
		start = "/"
	}
	return append([]string{start}, strings.FieldsFunc(path, func(r rune) bool { return r == '/' })...)
}

// lookUp opens a name in d without following it, and notes what the user could do to that name.
func (d *Dir) lookUp(name string) (entry file, err error) {
	entry.fd, err = unix.Openat(d.fd, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err == nil {
		entry.inode, err = inspect(entry.fd, "")
	}
	d.judge(name, &entry)
	return entry, err
}

// follow returns the target of a link, if the link may be followed.
func (d *Dir) follow(link file, r route) (string, error) {
	var mount unix.Statfs_t
	switch {
	case r.followsAnyLink:
	case unix.Fstatfs(d.fd, &mount) == nil && mount.Type == unix.PROC_SUPER_MAGIC: // Behind /dev/stdout may be the log.
		return "", fmt.Errorf("%w, since it is in /proc", ErrLink)
	case link.uid != 0 && link.uid != os.Geteuid():
		return "", fmt.Errorf("%w, since uid %d owns it", ErrLink, link.uid)
	case d.exposedAt != "":
		return "", fmt.Errorf("%w, since the workload could replace it", ErrLink)
	}
	target := make([]byte, unix.PathMax)
	length, err := unix.Readlinkat(link.fd, "", target)
	return string(target[:max(length, 0)]), err
}

// makeDir creates a directory. Unless it is the last in the path, anyone may read and enter it, whatever the umask.
func (d *Dir) makeDir(name string, missing Missing, isLast bool) (file, error) {
	if !isLast && missing != createForUser {
		mask := unix.Umask(0)
		defer unix.Umask(mask)
		unix.Umask(mask &^ 0o555)
	}
	refusal := unix.Mkdirat(d.fd, name, 0o777)
	if refusal != nil && refusal != unix.EEXIST { // Another replica may be making it on the same volume.
		return file{fd: -1}, refusal
	}
	made, err := d.lookUp(name)
	if user := d.guard.User; refusal == nil && err == nil && missing == createForUser && user != nil && made.is(unix.S_IFDIR) {
		_ = unix.Fchownat(made.fd, ".", user.UID, user.GID, 0) // Writing a file for the user will meet the same error.
	}
	return made, err
}

func (f file) close() { _ = unix.Close(f.fd) }

// Close releases the directory.
func (d *Dir) Close() { d.close() }

// IsRoot reports whether the directory is /, by whatever name it was reached.
func (d *Dir) IsRoot() bool {
	root, err := inspect(unix.AT_FDCWD, "/")
	return err == nil && root.fileID == d.fileID
}

// SetMode changes the directory's mode if it differs. Like chmod(1), it keeps the set-group-ID bit, which is
// how a pod's fsGroup reaches new files.
func (d *Dir) SetMode(mode uint32) error {
	mode |= d.mode & unix.S_ISGID
	if d.mode&^unix.S_IFMT == mode {
		return nil
	}
	return d.errorAt(".", unix.Fchmodat(d.fd, ".", mode, 0))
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
