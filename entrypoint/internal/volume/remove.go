package volume

import (
	"errors"

	"golang.org/x/sys/unix"
)

var (
	errDirectory = errors.New("it is a directory, which is never removed; use a hook")
	errMounted   = errors.New("it is mounted there; mount its directory instead")
)

// Remove deletes a name if it is there. It deletes a link and not the link's target, and never a directory.
func (d *Dir) Remove(name string) error {
	// We look first, since a read-only file system refuses to unlink even what it does not have.
	file, err := inspect(d.fd, name)
	switch {
	case err != nil:
	case file.isDir:
		err = errDirectory
	default:
		err = unix.Unlinkat(d.fd, name, 0) // This refuses a directory that was swapped in meanwhile.
	}
	switch err {
	case unix.ENOENT:
		return nil
	case unix.EBUSY:
		err = errMounted
	}
	return d.errorAt(name, err)
}

// RemoveMatching calls Remove for each name that matches, and passes over directories. It goes on
// after an error, and returns the first error.
func (d *Dir) RemoveMatching(matches func(name string) bool) (refusal error) {
	fd, err := unix.Openat(d.fd, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return d.errorAt(".", err)
	}
	defer unix.Close(fd)
	buffer := make([]byte, batchSize)
	for {
		names, more, err := readBatch(fd, buffer)
		if err != nil {
			return d.errorAt(".", err)
		}
		if !more {
			return refusal
		}
		for _, name := range names {
			if !matches(name) {
				continue
			}
			if err := d.Remove(name); refusal == nil && !errors.Is(err, errDirectory) {
				refusal = err
			}
		}
	}
}
