package entrypoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"initbox/entrypoint/internal/volume"
	"initbox/internal/log"
	"initbox/internal/syntax"
)

// directory is a value of --dir. If its path is optional, the start goes on when it cannot be made or used.
type directory struct {
	path path
	mode optionalMode

	// The step sets the next fields, for the trial after the change of user.

	// made is the directory's name, or empty if the step was skipped or has failed.
	made shownPath
	// isLeftToUser says that root was refused what the user may be allowed, as on NFS.
	isLeftToUser bool
}

// optionalMode is the MODE after a path. Its read function is nil if there is none.
type optionalMode struct{ value[uint32] }

func (m optionalMode) isGiven() bool { return m.read != nil }

func (m optionalMode) resolve(s *startup) (uint32, error) {
	if !m.isGiven() {
		return 0, nil
	}
	return m.forRoot(s)
}

var (
	errDirectoryForm = errors.New("use PATH or PATH:MODE with an octal mode, such as /data:750")
	errRoot          = errors.New("it is the root of the file system; name the directory that the workload writes to")
)

func readDirectoryMode(text string) (uint32, error) {
	const ownersBits = 0o700
	mode, isOctal := octal(text)
	isReadOnly := slices.Contains([]uint32{0o500, 0o550, 0o555}, mode)
	switch {
	case !isOctal:
		return 0, errDirectoryForm
	case mode&ownersBits != ownersBits && !isReadOnly:
		return 0, errors.New("what follows the colon is a mode and not a uid, and this mode locks the owner out; use one such as 750, and name the owner with --user")
	}
	return mode, nil
}

func (s *startup) parseChown(written string) error {
	scope, isKnown := map[string]volume.Scope{
		"all": volume.All, "on-mismatch": volume.OnMismatch, "top": volume.Top,
	}[strings.ToLower(strings.TrimSpace(written))]
	if !isKnown {
		return errors.New("use all, on-mismatch or top")
	}
	s.chown = scope
	return nil
}

func parseDirectory(written string) (d *directory, err error) {
	parts := syntax.Split(written, ":")
	if len(parts) > 2 || parts[0] == "" {
		return nil, errDirectoryForm
	}
	d = new(directory)
	d.path, err = parsePath(parts[0], syntax.ParsePath)
	if err == nil && d.path.IsConstant() && filepath.Clean(d.path.String()) == "/" {
		err = errRoot
	}
	if err == nil && len(parts) == 2 {
		d.mode.value, err = parseValue(parts[1], readDirectoryMode)
	}
	return d, err
}

func (s *startup) directoryStep(written string) (step, error) {
	d, err := parseDirectory(written)
	if err != nil {
		return step{}, err
	}
	s.directories = append(s.directories, d)
	return step{
		describe: func() { s.describeDirectory(d) },
		check:    func() error { return s.checkDirectory(d) },
		do:       func() error { return s.makeDirectory(d) },
	}, nil
}

func (s *startup) describeDirectory(d *directory) {
	line := "create " + d.path.String()
	if d.mode.isGiven() {
		line += " with mode " + d.mode.String()
	}
	if who, _ := s.finalUser(); who.isNamed() && os.Geteuid() == 0 {
		line += ", and give it to " + who.spec
		line += map[volume.Scope]string{volume.OnMismatch: " unless that is its owner", volume.Top: " without its content"}[s.chown]
	}
	if d.path.isOptional {
		line += ", if possible"
	}
	s.tell("%s", line)
}

func (s *startup) checkDirectory(d *directory) error {
	name, err := s.resolve(d.path)
	if err == nil {
		_, err = d.mode.resolve(s)
	}
	if err != nil || d.path.isOptional {
		return err
	}
	opened, err := openDirectory(s.foreseeingGuard(), name, volume.Fail)
	if err == nil {
		opened.Close()
	} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return cannotChange("create", shownPath{name, d.path.String()}, err)
	}
	return nil
}

func openDirectory(guard volume.Guard, name string, missing volume.Missing) (*volume.Dir, error) {
	opened, err := guard.OpenDir(name, missing)
	if err == nil && opened.IsRoot() {
		opened.Close()
		return nil, errRoot
	}
	return opened, err
}

func (s *startup) makeDirectory(d *directory) error {
	name, err := s.resolve(d.path)
	if name == "" {
		return err
	}
	guard, err := s.guard()
	if err != nil {
		return err
	}
	d.made = shownPath{name, d.path.String()}
	return d.unlessOptional(s.createAndGive(d, guard))
}

// createAndGive creates a directory, sets its mode, and gives it to the guard's user, if there is one.
func (s *startup) createAndGive(d *directory, guard volume.Guard) error {
	mode, err := d.mode.resolve(s)
	if err != nil {
		return err
	}
	leaveToUser := func(err error) bool {
		d.isLeftToUser = errors.Is(err, fs.ErrPermission) && guard.User != nil
		return d.isLeftToUser
	}
	opened, err := openDirectory(guard, d.made.name, volume.Create)
	if leaveToUser(err) {
		return nil
	} else if err != nil {
		return cannotChange("create", d.made, err)
	}
	defer opened.Close()
	if d.mode.isGiven() {
		if err := opened.SetMode(mode); err != nil && !leaveToUser(err) {
			return fmt.Errorf("cannot set the mode of %s: %w; leave the mode out, or name a directory below it for uid %d to create",
				d.made.shown, locate(err, d.made), os.Geteuid())
		}
	}
	if guard.User == nil {
		return nil
	}
	err = opened.Give(s.chown)
	if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w; grant CAP_CHOWN and CAP_DAC_OVERRIDE, or put a - before the path if the user can use it as it is", locate(err, d.made))
	} else if errors.Is(err, unix.EROFS) {
		return cannotChange("give away", d.made, err)
	}
	if err != nil {
		return fmt.Errorf("cannot give %s to the user: %w", d.made.shown, locate(err, d.made))
	}
	return nil
}

// unlessOptional returns err. For an optional directory it logs err instead, and returns nil.
func (d *directory) unlessOptional(err error) error {
	switch {
	case err == nil, !d.path.isOptional:
		return err
	case errors.Is(err, volume.ErrLink): // A link is a mistake in the setting, so it is worth a warning.
		log.Warnf("%v; going on, since it is optional", err)
	default:
		log.Infof("go on without an optional directory: %v", err)
	}
	d.made = shownPath{}
	return nil
}
