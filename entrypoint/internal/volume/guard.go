package volume

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// User is the user that the workload will run as.
type User struct {
	UID, GID int
	Groups   []int
}

// Anyone stands for a user who is not known yet, and may be any but root.
var Anyone = &User{UID: -1, GID: -1}

// Guard keeps root from trusting what a user can change. The zero Guard has no such user.
type Guard struct {
	User *User
	// gifts are the directories that are about to be the user's. A first start must judge them as a restart will.
	gifts map[fileID]gift
	// missingGifts are the absolute paths of such directories that do not exist yet.
	missingGifts []string
}

func (g Guard) hasUser() bool { return g.User != nil && g.User.UID != 0 }

type gift int

const (
	notGiven gift = iota
	givenAlone
	givenWithContent
)

// ExpectGift tells g that the directory at path will be given to the user.
func (g *Guard) ExpectGift(path string, scope Scope) {
	d, err := Guard{User: g.User}.OpenDir(path, Fail)
	if absolute, absErr := filepath.Abs(path); absErr == nil && errors.Is(err, fs.ErrNotExist) {
		g.missingGifts = append(g.missingGifts, absolute)
	}
	if err != nil {
		return
	}
	defer d.Close()
	if d.IsRoot() { // --dir refuses it.
		return
	}
	if g.gifts == nil {
		g.gifts = map[fileID]gift{}
	}
	g.gifts[d.fileID] = givenAlone
	if scope.includesContent(d, *g.User) {
		g.gifts[d.fileID] = givenWithContent
	}
}

// judge notes whether the user can look up a name in d, and whether the user could replace it. entry has
// no inode if the name is missing.
func (d *Dir) judge(name string, entry *file) {
	user := d.guard.User
	if !d.guard.hasUser() {
		return
	}
	entry.given = d.guard.gifts[entry.fileID]
	if name == "/" || d.fd == unix.AT_FDCWD {
		return
	}
	d.isBarred = d.isBarred || !user.may(d.file, unix.X_OK)
	if name == ".." || entry.mountRoot { // Neither is an entry that a rename can replace.
		return
	}
	hasOtherNames := entry.links > 1 && !entry.is(unix.S_IFDIR)
	if d.given == givenWithContent && !hasOtherNames {
		entry.given = givenWithContent
	}
	isMissing := entry.links == 0
	isProtected := d.mode&unix.S_ISVTX != 0 && !isMissing && !user.owns(*entry) && !user.owns(d.file)
	if d.exposedAt == "" && name != "." && !isProtected && user.mayChange(d.file) {
		d.exposedAt = d.pathOf(name)
	}
}

func (u *User) owns(f file) bool {
	return f.given != notGiven || f.uid == u.UID || u == Anyone && f.uid != 0
}

// may reports whether the mode of f allows an access, such as unix.R_OK. An owner could change the mode.
func (u *User) may(f file, access uint32) bool {
	if u.owns(f) {
		return true
	}
	if f.gid == u.GID || slices.Contains(u.Groups, f.gid) {
		return f.mode>>3&access != 0
	}
	return f.mode&access != 0
}

func (u *User) mayChange(f file) bool {
	groupMayWrite := f.mode>>3&unix.W_OK != 0
	if !u.may(f, unix.W_OK) && (!groupMayWrite || u != Anyone && !f.hasACL()) {
		return false
	}
	var mount unix.Statfs_t
	return unix.Fstatfs(f.fd, &mount) != nil || mount.Flags&unix.ST_RDONLY == 0
}

// hasACL reports whether the group's bits of the mode are a mask, behind which any user may have rights.
func (f file) hasACL() bool {
	_, err := unix.Getxattr(f.procPath(), "system.posix_acl_access", nil)
	return err == nil
}

// Exposure returns the first place on the way to path at which the user can change what is found there,
// or "" if there is none.
func (g Guard) Exposure(path string) string {
	if !g.hasUser() {
		return ""
	}
	absolute, _ := filepath.Abs(path) // Without a working directory, the walk finds nothing either.
	for _, gift := range g.missingGifts {
		if strings.HasPrefix(absolute+"/", gift+"/") {
			return gift
		}
	}
	d, name, mayWrite := g.examine(path)
	if d.exposedAt == "" && mayWrite {
		return d.pathOf(name)
	}
	return d.exposedAt
}

// MayWrite reports whether the user can write to the file or the directory at path itself.
func (g Guard) MayWrite(path string) bool {
	_, _, mayWrite := g.examine(path)
	return mayWrite
}

// examine follows path, and returns a Dir that is closed.
func (g Guard) examine(path string) (d *Dir, name string, mayWrite bool) {
	d = g.newWalk()
	defer d.Close()
	name, err := d.trace(path)
	if err != nil {
		return d, name, false
	}
	entry, err := d.lookUp(name)
	defer entry.close()
	return d, name, err == nil && !entry.is(unix.S_IFCHR) && g.User.mayChange(entry) // Anyone may write to /dev/null.
}

// trace moves d from / to the directory of a file, through any link, and returns the file's name.
func (d *Dir) trace(path string) (name string, err error) {
	return d.descend(Absolute(path), route{endsInFile: true, followsAnyLink: true})
}

// ErrNotUsers is the cause for a file that root will not open on the user's behalf.
var ErrNotUsers = errors.New("the workload can choose what is read here, and may not read this itself")

// OpenAsUser opens a regular file or a directory for reading, if the user could do so. It is for a path
// that the user may have pointed at one of root's files.
func (g Guard) OpenAsUser(path string) (*os.File, error) {
	d := g.newWalk()
	defer d.Close()
	name, err := d.trace(path)
	if d.isBarred { // Even whether the file exists is not the user's to know.
		return nil, d.errorAt(".", ErrNotUsers)
	} else if err != nil {
		return nil, err
	}
	entry, err := d.lookUp(name)
	defer entry.close()
	switch {
	case err != nil:
		return nil, d.errorAt(name, err)
	case !g.User.may(entry, unix.R_OK):
		return nil, d.errorAt(name, ErrNotUsers)
	case !entry.is(unix.S_IFREG) && !entry.is(unix.S_IFDIR):
		return nil, d.errorAt(name, errNotRegular)
	}
	fd, err := d.reopen(name, entry.fileID, unix.O_RDONLY)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

var (
	errNotRegular = errors.New("it is not a regular file; check the path and its mount")
	errReplaced   = errors.New("it was replaced a moment ago; start again")
)

// reopen opens a name for reading or writing, if it still is the file that was inspected, or is a mount.
func (d *Dir) reopen(name string, inspected fileID, access int) (fd int, err error) {
	fd, err = unix.Openat(d.fd, name, access|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	opened, err := inspect(fd, "")
	// Opening a mounted file of an overlay's lower layer for writing gives it another inode.
	isTheSame := opened.fileID == inspected || opened.mountRoot && access == unix.O_WRONLY
	if err != nil || !isTheSame {
		_ = unix.Close(fd)
		return -1, errReplaced
	}
	return fd, nil
}
