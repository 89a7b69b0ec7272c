package volume

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

var (
	// ErrWildcardInRoot is the cause for a pattern that is refused as a whole.
	ErrWildcardInRoot = errors.New("a wildcard in / could match /bin or /lib; name the file itself")

	errDirectory = errors.New("it is a directory, which is never removed; use a hook")
	errMounted   = errors.New("it is mounted there; mount its directory instead")
	errLocked    = errors.New("a process holds a lock on it, so it is not stale")
	errServed    = errors.New("a process serves it, so it is not stale")
)

// Removal is a pattern for filepath.Match, with the directory before its first wildcard open.
type Removal struct {
	dir *Dir
	// names are the parts of the pattern below dir.
	names []string
}

// OpenRemoval prepares the removal of the files that match a pattern. The caller must call Close.
func (g Guard) OpenRemoval(pattern string) (Removal, error) {
	names := components(pattern)
	fixed := 1
	for fixed < len(names)-1 && !hasWildcard(names[fixed]) {
		fixed++
	}
	dir, err := g.OpenDir(unescape(strings.Join(names[:fixed], "/")), Fail)
	if err == nil && hasWildcard(names[fixed]) && dir.IsRoot() {
		dir.Close()
		err = ErrWildcardInRoot
	}
	return Removal{dir, names[fixed:]}, err
}

var (
	unescape       = strings.NewReplacer(`\\`, `\`, `\`, "").Replace
	withoutEscaped = strings.NewReplacer(`\\`, "", `\*`, "", `\?`, "").Replace
)

func hasWildcard(name string) bool { return strings.ContainsAny(withoutEscaped(name), "*?") }

// Close releases the directory.
func (r Removal) Close() { r.dir.Close() }

// Do deletes the files that match, and are not in use. It deletes a link and not the link's target, and
// never a directory. It goes on after an error, and returns the first error.
func (r Removal) Do() error {
	if !hasWildcard(r.names[0]) {
		return r.take(unescape(r.names[0]))
	}
	if r.dir.IsRoot() { // A link below a wildcard may lead there.
		return nil
	}
	fd, err := unix.Openat(r.dir.fd, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return r.dir.errorAt(".", err)
	}
	defer unix.Close(fd)
	var refusal error
	for buffer := make([]byte, batchSize); ; {
		names, more, err := readBatch(fd, buffer)
		if !more {
			return cmp.Or(refusal, r.dir.errorAt(".", err))
		}
		for _, name := range names {
			if !matches(r.names[0], name) {
				continue
			}
			if err := r.take(name); !errors.Is(err, errDirectory) {
				refusal = cmp.Or(refusal, err)
			}
		}
	}
}

// matches is filepath.Match, except that as in the shell a wildcard does not match a leading dot.
func matches(pattern, name string) bool {
	matched, _ := filepath.Match(pattern, name) // The caller has escaped all that could be malformed.
	return matched && (name[0] != '.' || pattern[0] == '.')
}

// take deals with a name that matches the first part of the pattern.
func (r Removal) take(name string) error {
	if len(r.names) == 1 {
		return r.dir.remove(name)
	}
	below := *r.dir
	fd, err := unix.FcntlInt(uintptr(below.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return r.dir.errorAt(".", err)
	}
	below.fd = fd
	defer below.Close()
	_, err = below.descend(name, route{})
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ENOTDIR), errors.Is(err, ErrLink):
		return nil // A wildcard matches only the directories that may be entered.
	case err != nil:
		return err
	}
	return Removal{&below, r.names[1:]}.Do()
}

func (d *Dir) remove(name string) error {
	// We look first, since a read-only file system refuses to unlink even what it does not have.
	found, err := inspect(d.fd, name)
	switch {
	case err != nil:
	case found.is(unix.S_IFDIR):
		err = errDirectory
	case found.is(unix.S_IFSOCK) && d.isServed(name):
		err = errServed
	case found.is(unix.S_IFREG) && d.isLocked(name, found.fileID):
		err = errLocked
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

// isLocked reports whether any process, in any container, has a lock from fcntl or flock on a file.
func (d *Dir) isLocked(name string, id fileID) bool {
	fd, err := d.reopen(name, id, unix.O_RDONLY)
	if err != nil {
		return err == errReplaced || err == unix.EWOULDBLOCK // The second tells of a lease.
	}
	defer unix.Close(fd)
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(uintptr(fd), unix.F_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK {
		return true
	}
	return unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) == unix.EWOULDBLOCK
}

// isServed connects to a socket, since only that finds a server in another container. It sends nothing.
func (d *Dir) isServed(name string) bool {
	socket, err := d.lookUp(name)
	defer socket.close()
	if err != nil || !socket.is(unix.S_IFSOCK) {
		return false
	}
	client, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(client)
	err = unix.Connect(client, &unix.SockaddrUnix{Name: socket.procPath()})
	if err == unix.ENOENT { // There is no /proc.
		err = unix.Connect(client, &unix.SockaddrUnix{Name: d.pathOf(name)})
	}
	// A server may have a full backlog, or a socket of another type.
	return err == nil || err == unix.EAGAIN || err == unix.EPROTOTYPE
}
