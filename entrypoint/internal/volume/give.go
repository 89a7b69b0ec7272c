package volume

import (
	"errors"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

var errShared = errors.New("it has a hard link outside the directory; replace it by a copy")

// Give makes the directory and all in it the owner's, except for what is mounted there. It leaves
// alone whatever has that uid already. After a refusal it does the rest, and returns the first.
// A large tree leaves the runtime with more threads.
func (d *Dir) Give(owner Owner) error {
	w := walk{top: d, owner: owner, crew: newCrew(), linked: map[uint64]linkedFile{}}
	w.directory(d.fd, &place{name: "."})
	w.crew.disband()
	w.listings.release()
	for _, file := range w.linked {
		w.refused(file.place, errShared)
	}
	return w.refusal
}

// walk is the state of one Give.
type walk struct {
	top      *Dir
	owner    Owner
	crew     *crew
	listings listings
	device   uint64
	// layered says that files tell the device of their layer, as on overlayfs.
	layered bool

	mutex sync.Mutex
	// linked are the files with several names, by inode, of which some have not been met yet.
	linked  map[uint64]linkedFile
	refusal error
}

// place is where a file is, below the top.
type place struct {
	parent *place
	name   string
}

func (p *place) path() string {
	var names []string
	for ; p != nil; p = p.parent {
		names = append(names, p.name)
	}
	slices.Reverse(names)
	return filepath.Join(names...)
}

type linkedFile struct {
	place *place
	met   uint32
}

// directory gives the content before the directory, which root may then no longer be able to enter.
func (w *walk) directory(parent int, at *place) {
	fd, err := unix.Openat(parent, at.name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		w.refused(at, err)
		return
	}
	defer unix.Close(fd)
	own, err := inspect(fd, itself)
	if at.parent == nil {
		var mount unix.Statfs_t
		w.device, w.layered = own.device, unix.Fstatfs(fd, &mount) == nil && mount.Type == unix.OVERLAYFS_SUPER_MAGIC
	} else if err == nil && w.isMounted(own) {
		return
	}
	if err == nil {
		err = w.content(fd, at)
	}
	if err == nil && own.uid != w.owner.UID {
		err = unix.Fchown(fd, w.owner.UID, w.owner.GID)
	}
	if err != nil {
		w.refused(at, err)
	}
}

func (w *walk) content(fd int, at *place) error {
	const share = 256        // Neighbours on the disk go to the same processor.
	var directories []string // They wait until the listing is free.
	err := w.listings.read(fd, func(l *listing) {
		w.crew.expect(l.len())
		w.crew.each((l.len()+share-1)/share, func(part int) {
			for i := part * share; i < min((part+1)*share, l.len()); i++ {
				if name := l.name(i); w.entry(fd, at, name) {
					w.mutex.Lock()
					directories = append(directories, name.String())
					w.mutex.Unlock()
				}
			}
		})
	})
	w.crew.each(len(directories), func(i int) { w.directory(fd, &place{at, directories[i]}) })
	return err
}

// entry deals with all but a directory.
func (w *walk) entry(fd int, in *place, name entryName) (isDirectory bool) {
	entry, err := inspect(fd, name)
	switch {
	case err != nil, w.isMounted(entry):
	case entry.isDir:
		return true
	case entry.uid != w.owner.UID && (entry.links <= 1 || w.isLastLink(entry, &place{in, name.String()})):
		err = chown(fd, name, w.owner)
	}
	if err != nil {
		w.refused(&place{in, name.String()}, err)
	}
	return false
}

func (w *walk) isMounted(entry inode) bool {
	return entry.mountRoot || entry.device != w.device && (entry.isDir || !w.layered)
}

// isLastLink reports whether all the names of a file have now been met in the tree. A hard link
// that the workload made to a file of root's must not win it that file.
func (w *walk) isLastLink(entry inode, at *place) bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if met := w.linked[entry.number].met + 1; met < entry.links {
		w.linked[entry.number] = linkedFile{at, met}
		return false
	}
	delete(w.linked, entry.number)
	return true
}

// refused does not mind a file that has gone meanwhile, as on a volume that others are using.
func (w *walk) refused(at *place, err error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.refusal == nil && err != unix.ENOENT {
		w.refusal = w.top.errorAt(at.path(), err)
	}
}
