package volume

import (
	"errors"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

var errShared = errors.New("it has a hard link outside the directory; replace it by a copy, or use --chown top")

// Scope says how much of a directory is given to the user.
type Scope int

const (
	// All is the directory and all in it.
	All Scope = iota
	// OnMismatch is All if the directory itself has another owner, and otherwise nothing.
	OnMismatch
	// Top is the directory alone.
	Top
)

func (s Scope) includesContent(d *Dir, user User) bool {
	return s == All || s == OnMismatch && d.uid != user.UID
}

// Give makes the Guard's user the owner of the directory and of what scope includes, except for what is mounted
// there. It skips each file that has the user's uid already. It goes on after an error, and returns the first error.
func (d *Dir) Give(scope Scope) error {
	owner := *d.guard.User
	if scope.includesContent(d, owner) {
		if err := d.giveContent(owner); err != nil {
			return err
		}
	}
	if d.uid == owner.UID {
		return nil
	}
	// The top comes last, so that OnMismatch repeats a walk that has failed or was cut short.
	return d.errorAt(".", unix.Fchownat(d.fd, ".", owner.UID, owner.GID, 0))
}

func (d *Dir) giveContent(owner User) error {
	var mount unix.Statfs_t
	w := walk{
		top:     d,
		owner:   owner,
		layered: unix.Fstatfs(d.fd, &mount) == nil && mount.Type == unix.OVERLAYFS_SUPER_MAGIC,
		buffer:  make([]byte, batchSize),
		linked:  map[fileID]linkedFile{},
	}
	w.run()
	for _, file := range w.linked {
		w.noteError(file.place, errShared)
	}
	return w.refusal
}

// walk is the state of one Give.
type walk struct {
	top   *Dir
	owner User
	// layered says that each file reports the device of its layer, as on overlayfs. Elsewhere, a file on
	// another device than the top's is a mount.
	layered bool
	// buffer takes a batch of any directory's entries.
	buffer []byte
	// linked holds each file with several hard links, until the walk has met them all.
	// An entry takes about 130 bytes.
	linked map[fileID]linkedFile
	// refusal is the first error.
	refusal error
}

// openDirectory is one of the directories from the top to where the walk is.
type openDirectory struct {
	parent *openDirectory
	name   string
	fd     int
	// isOwners says that the directory has the right uid already.
	isOwners bool
	// subdirectories are the names from the last batch of entries that the walk has yet to enter.
	subdirectories []string
}

// place is a name in a directory. The top is "." in no directory.
type place struct {
	dir  *openDirectory
	name string
}

func (p place) path() string {
	names := []string{p.name}
	for dir := p.dir; dir != nil; dir = dir.parent {
		names = append(names, dir.name)
	}
	slices.Reverse(names)
	return filepath.Join(names...)
}

type linkedFile struct {
	place    place
	namesMet uint32
}

// run walks the tree. It does not recurse, since the workload chooses how deep the tree is.
func (w *walk) run() {
	dir := w.enter(w.top.fd, place{name: "."})
	for dir != nil {
		if len(dir.subdirectories) > 0 {
			name := dir.subdirectories[0]
			dir.subdirectories = dir.subdirectories[1:]
			dir = w.enter(dir.fd, place{dir, name})
		} else if !w.giveBatch(dir) {
			dir = w.leave(dir)
		}
	}
}

// enter opens a directory and returns it. For a mount, or after an error, enter returns the parent.
func (w *walk) enter(parentFD int, at place) *openDirectory {
	fd, err := unix.Openat(parentFD, at.name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		if !w.isClosedByOwner(parentFD, at, err) {
			w.noteError(at, err)
		}
		return at.dir
	}
	// The name may have been swapped since it was listed, so only the descriptor tells what it is.
	opened, err := inspect(fd, "")
	isTop := at.dir == nil
	if err != nil || (!isTop && w.isMounted(opened)) {
		w.noteError(at, err)
		_ = unix.Close(fd)
		return at.dir
	}
	return &openDirectory{parent: at.dir, name: at.name, fd: fd, isOwners: opened.uid == w.owner.UID}
}

// isClosedByOwner reports whether a directory is the user's, and keeps root out, as on NFS or without
// CAP_DAC_OVERRIDE. Root has then put nothing in it, and the user can start as before.
func (w *walk) isClosedByOwner(parentFD int, at place, refusal error) bool {
	dir := w.top.inode
	if at.dir != nil {
		dir, _ = inspect(parentFD, at.name)
	}
	return refusal == unix.EACCES && dir.links > 0 && dir.uid == w.owner.UID
}

// leave changes the owner of a directory below the top, and returns its parent. A directory comes after its content,
// because root may no longer be able to enter one that it has given away.
func (w *walk) leave(dir *openDirectory) *openDirectory {
	if !dir.isOwners && dir.parent != nil {
		w.noteError(place{dir.parent, dir.name}, unix.Fchown(dir.fd, w.owner.UID, w.owner.GID))
	}
	_ = unix.Close(dir.fd)
	dir.subdirectories = nil // The place of a linked file may keep dir until the walk ends.
	return dir.parent
}

// giveBatch deals with the next entries of a directory, and reports whether there were any.
func (w *walk) giveBatch(dir *openDirectory) bool {
	names, more, err := readBatch(dir.fd, w.buffer)
	w.noteError(place{dir.parent, dir.name}, err)
	for _, name := range names {
		at := place{dir, name}
		w.noteError(at, w.giveEntry(at))
	}
	return more
}

// giveEntry changes the owner of a file, or queues a directory to be entered.
func (w *walk) giveEntry(at place) error {
	file, err := inspect(at.dir.fd, at.name)
	if err != nil || w.isMounted(file) {
		return err
	}
	if file.is(unix.S_IFDIR) {
		at.dir.subdirectories = append(at.dir.subdirectories, at.name)
		return nil
	}
	if file.uid == w.owner.UID {
		return nil
	}
	if file.links > 1 && !w.meetLink(file, at) {
		return nil
	}
	return unix.Fchownat(at.dir.fd, at.name, w.owner.UID, w.owner.GID, unix.AT_SYMLINK_NOFOLLOW)
}

func (w *walk) isMounted(file inode) bool {
	deviceTellsMount := file.is(unix.S_IFDIR) || !w.layered
	return file.mountRoot || (deviceTellsMount && file.device != w.top.device)
}

// meetLink counts one hard link of a file, and reports whether the walk has now met them all. The
// workload must not become the owner of a file of root's by making a hard link to it.
// Against a link that is made during the walk, this relies on the kernel's fs.protected_hardlinks.
// On overlayfs, only the last name of a lower layer's file is given.
func (w *walk) meetLink(file inode, at place) (isLast bool) {
	namesMet := w.linked[file.fileID].namesMet + 1
	if namesMet < file.links {
		w.linked[file.fileID] = linkedFile{at, namesMet}
		return false
	}
	delete(w.linked, file.fileID)
	return true
}

// noteError records err if it is the walk's first. A file that has gone or was replaced meanwhile, as on
// a volume that others are using, is no error.
func (w *walk) noteError(at place, err error) {
	if w.refusal == nil && err != nil && err != unix.ENOENT && err != unix.ENOTDIR {
		w.refusal = w.top.errorAt(at.path(), err)
	}
}
