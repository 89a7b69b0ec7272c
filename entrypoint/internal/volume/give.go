package volume

import (
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"
)

var errShared = errors.New("it has a hard link outside the directory; replace it by a copy")

// Give makes the directory and all in it the owner's, except for what is mounted there. It leaves
// alone whatever has that uid already. After a refusal it does the rest, and returns the first.
func (d *Dir) Give(owner Owner) error {
	// The init that may follow would keep a buffer from the heap for good.
	buffer, err := unix.Mmap(-1, 0, listingSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return d.errorAt(".", err)
	}
	defer unix.Munmap(buffer) //nolint:errcheck // It is ours to unmap.
	w := walk{top: d, owner: owner, listing: listing{buffer: buffer}, linked: map[uint64]linkedFile{}}
	w.directory(d.fd, ".")
	for _, file := range w.linked {
		w.refused(file.path, errShared)
	}
	return w.refusal
}

// walk is the state of one Give.
type walk struct {
	top     *Dir
	owner   Owner
	listing listing
	device  uint64
	// layered says that files tell the device of their layer, as on overlayfs.
	layered bool
	// linked are the files with several names, by inode, of which some have not been met yet.
	linked map[uint64]linkedFile
	// trail leads from the top to the directory in hand.
	trail   []string
	refusal error
}

type linkedFile struct {
	path string
	met  uint32
}

// directory gives the content before the directory, which root may then no longer be able to enter.
func (w *walk) directory(parent int, name string) {
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		w.refused(w.pathOf(name), err)
		return
	}
	defer unix.Close(fd)
	own, err := inspect(fd, itself)
	if len(w.trail) == 0 {
		var mount unix.Statfs_t
		w.device, w.layered = own.device, unix.Fstatfs(fd, &mount) == nil && mount.Type == unix.OVERLAYFS_SUPER_MAGIC
	} else if err == nil && w.isMounted(own) {
		return
	}
	if err == nil {
		w.trail = append(w.trail, name)
		err = w.content(fd)
		w.trail = w.trail[:len(w.trail)-1]
	}
	if err == nil && own.uid != w.owner.UID {
		err = unix.Fchown(fd, w.owner.UID, w.owner.GID)
	}
	if err != nil {
		w.refused(w.pathOf(name), err)
	}
}

func (w *walk) content(fd int) error {
	var directories []string // They wait until the listing is free.
	err := w.listing.each(fd, func(name entryName) {
		entry, err := inspect(fd, name)
		switch {
		case err != nil, w.isMounted(entry):
		case entry.isDir:
			directories = append(directories, name.String())
		case entry.uid != w.owner.UID && w.isOnlyHere(entry, name):
			err = chown(fd, name, w.owner)
		}
		if err != nil && w.refusal == nil {
			w.refused(w.pathOf(name.String()), err)
		}
	})
	for _, name := range directories {
		w.directory(fd, name)
	}
	return err
}

func (w *walk) isMounted(entry inode) bool {
	return entry.mountRoot || entry.device != w.device && (entry.isDir || !w.layered)
}

// isOnlyHere is true at the last name of a file, if all were in the tree. A hard link that the
// workload made to a file of root's must not win it that file.
func (w *walk) isOnlyHere(entry inode, name entryName) bool {
	if entry.links <= 1 {
		return true
	}
	if met := w.linked[entry.number].met + 1; met < entry.links {
		w.linked[entry.number] = linkedFile{w.pathOf(name.String()), met}
		return false
	}
	delete(w.linked, entry.number)
	return true
}

func (w *walk) pathOf(name string) string { return filepath.Join(filepath.Join(w.trail...), name) }

// refused does not mind a file that has gone meanwhile, as on a volume that others are using.
func (w *walk) refused(path string, err error) {
	if w.refusal == nil && err != unix.ENOENT {
		w.refusal = w.top.errorAt(path, err)
	}
}
