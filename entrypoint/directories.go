package entrypoint

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"initbox/entrypoint/internal/volume"
	"initbox/internal/log"
)

// directory is a value of --dir.
type directory struct {
	path    term
	mode    uint32
	hasMode bool
	// optional lets the start go on if the directory cannot be made or used.
	optional bool
}

// madeDirectory is a directory whose step is done. Whether the final user can use it is checked later.
type madeDirectory struct {
	directory
	// refusal is the first error in creating the directory, or in setting its mode or owner.
	refusal error
}

var (
	errNoMode    = errors.New("use PATH or PATH:MODE with an octal mode, such as /data:750")
	errEmptyPath = errors.New("the path is empty; check its variables")
	errRoot      = errors.New("it is the root of the file system; name the directory that the workload writes to")
)

func parseDirectory(x expander, value string) (d directory, err error) {
	value, d.optional = x.cutOptional(value)
	parts := x.fields(value)
	if len(parts) > 2 || parts[0] == "" {
		return d, errNoMode
	}
	if len(parts) == 2 {
		mode, err := x.term(parts[1])
		if err != nil {
			return d, err
		}
		d.mode, d.hasMode = octal(mode.text)
		if !d.hasMode {
			return d, errNoMode
		}
	}
	d.path, err = x.term(parts[0])
	switch {
	case err != nil:
	case d.path.text == "" && !d.optional:
		err = errEmptyPath
	case filepath.Clean(d.path.text) == "/":
		err = errRoot
	}
	return d, err
}

func planDirectory(s *startup, value string) ([]action, error) {
	return []action{{
		describe: func() string { return s.describeDirectory(value) },
		check:    withParsed(s, parseDirectory, value, s.checkDirectory),
		do: withParsed(s, parseDirectory, value, func(d directory) error {
			who, err := s.finalUser()
			if err != nil {
				return err
			}
			refusal, err := d.make(who.owner())
			if err == nil {
				s.directories[value] = madeDirectory{d, refusal}
			}
			return d.unlessOptional(err)
		}),
	}}, nil
}

func (s *startup) describeDirectory(value string) string {
	value, optional := s.expander().cutOptional(value)
	line := "create " + value
	if parts := s.expander().fields(value); len(parts) == 2 {
		line = "create " + parts[0] + " with mode " + parts[1]
	}
	if who, _ := s.finalUser(); who.named() && os.Geteuid() == 0 {
		line += ", and give it to " + who.spec.written
	}
	if optional {
		line += ", if possible"
	}
	return line
}

// unlessOptional returns err. For an optional directory it logs err instead, and returns nil.
func (d directory) unlessOptional(err error) error {
	switch {
	case err == nil, !d.optional:
		return err
	case errors.Is(err, volume.ErrLink): // A link is a mistake in the setting, so it is worth a warning.
		log.Warnf("%v; going on, since it is optional", err)
	default:
		log.Infof("go on without an optional directory: %v", err)
	}
	return nil
}

func (s *startup) checkDirectory(d directory) error {
	if d.optional {
		return nil
	}
	who, _ := s.finalUser() // The user's step reports the error.
	opened, err := d.open(false)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission) && who.changes:
		return nil
	case err != nil:
		return cannotChange("create", d.path, err)
	}
	opened.Close()
	mayMend := os.Geteuid() == 0 || d.hasMode
	err = madeDirectory{directory: d}.checkUsable()
	if errors.Is(err, unix.EROFS) || !mayMend {
		return err
	}
	return nil
}

func (d directory) open(create bool) (*volume.Dir, error) {
	if d.path.text == "" { // Open would take an empty path for the working directory.
		return nil, errEmptyPath
	}
	opened, err := volume.OpenOptions{Create: create, CheckCreate: true}.Open(d.path.text)
	if err == nil && opened.IsRoot() {
		opened.Close()
		return nil, errRoot
	}
	return opened, err
}

// make creates the directory, and sets its mode and owner. An error that need not stop the start is
// returned as refusal: on NFS, for example, root may be refused what the user is allowed.
func (d directory) make(owner *volume.Owner) (refusal, err error) {
	opened, err := d.open(true)
	if errors.Is(err, fs.ErrPermission) && owner != nil {
		return err, nil
	} else if err != nil {
		return nil, cannotChange("create", d.path, err)
	}
	defer opened.Close()
	if d.hasMode {
		refusal = opened.SetMode(d.mode)
	}
	if owner != nil {
		refusal = cmp.Or(refusal, opened.Give(*owner))
	}
	return refusal, nil
}

// planDirectoryAccess checks that the final user can use a directory. It comes after the change of
// user, since only the kernel can say what modes, ACLs and a file server will allow.
func planDirectoryAccess(s *startup, value string) ([]action, error) {
	return []action{{do: func() error {
		made, wasMade := s.directories[value]
		if !wasMade { // The directory is optional, and its step has failed.
			return nil
		}
		return made.unlessOptional(made.try())
	}}}, nil
}

// try checks the directory as the final user, who first creates it if root could not.
func (d madeDirectory) try() error {
	if err := unix.Access(d.path.text, unix.F_OK); err == unix.ENOENT {
		var failure error
		d.refusal, failure = d.make(nil)
		if failure != nil {
			return failure
		}
	}
	err := d.checkUsable()
	if err == nil && d.refusal != nil {
		log.Warnf("cannot change the owner or mode of %s: %v; going on, since uid %d can use it", d.path, locate(d.refusal, d.path), os.Geteuid())
	}
	return err
}

func (d madeDirectory) checkUsable() error {
	needs := uint32(unix.R_OK | unix.W_OK | unix.X_OK)
	if d.hasMode {
		needs &= d.mode >> 6 // The owner's bits.
	}
	err := unix.Access(d.path.text, needs)
	if err == nil {
		return nil
	}
	why := ""
	var stat unix.Stat_t
	if unix.Stat(d.path.text, &stat) != nil {
		why = ", at a directory above it"
	} else if err != unix.EROFS {
		why = fmt.Sprintf(", since it belongs to %d:%d with mode %04o", stat.Uid, stat.Gid, stat.Mode&^unix.S_IFMT)
		if d.refusal != nil {
			why += fmt.Sprintf(", and that cannot be changed (%v)", locate(d.refusal, d.path))
		}
	}
	return fmt.Errorf("cannot use %s as uid %d: %w%s%s", d.path, os.Geteuid(), err, why, adviceOnWriting(err))
}
