package entrypoint

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"

	"initbox/entrypoint/internal/volume"
	"initbox/internal/syntax"
)

// template is a file or a directory, and where its copy goes. If the source is optional, it may be missing.
type template struct {
	source, destination path
	mode                optionalMode
	// ifMissing leaves each file that exists as it is.
	ifMissing bool
}

var errTemplateForm = errors.New("use SRC:DST or SRC:DST:MODE with an octal mode, such as /etc/app/app.conf.in:/run/app/app.conf:640")

func readFileMode(text string) (uint32, error) {
	const ownerReads = 0o400
	mode, isOctal := octal(text)
	if !isOctal || mode > uint32(fs.ModePerm) || mode&ownerReads == 0 {
		return 0, errTemplateForm
	}
	return mode, nil
}

func parseTemplate(written string) (t template, err error) {
	parts := syntax.Split(written, ":")
	if len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") {
		return t, errTemplateForm
	}
	var destinationErr, modeErr error
	t.source, err = parsePath(parts[0], syntax.ParsePath)
	t.destination.Path, destinationErr = syntax.ParsePath(parts[1])
	if len(parts) == 3 {
		t.mode.value, modeErr = parseValue(parts[2], readFileMode)
	}
	return t, cmp.Or(err, destinationErr, modeErr)
}

func (s *startup) templateStep(written string) (step, error) {
	t, err := parseTemplate(written)
	return s.stepFor(t), err
}

func (s *startup) templateIfMissingStep(written string) (step, error) {
	t, err := parseTemplate(written)
	t.ifMissing = true
	return s.stepFor(t), err
}

func (s *startup) stepFor(t template) step {
	return step{
		describe: s.says("%s", t),
		check:    errorOf(func() ([]result, error) { return s.render(t) }),
		do:       func() error { return s.writeTemplate(t) },
	}
}

// String is the template's line of the plan.
func (t template) String() string {
	line := "write " + t.destination.String()
	if t.mode.isGiven() {
		line += " with mode " + t.mode.String()
	}
	if t.ifMissing {
		line += ", if it is missing,"
	}
	line += " from " + t.source.String()
	if t.source.isOptional {
		line += ", if that exists"
	}
	return line
}

// writeTemplate replaces no file unless all have been rendered, and each can be written.
func (s *startup) writeTemplate(t template) error {
	guard, userErr := s.guard()
	mode, modeErr := t.mode.resolve(s)
	results, err := s.render(t)
	if err := cmp.Or(userErr, modeErr, err); err != nil {
		return err
	}
	inPlaceOf := func(r result, act func(*volume.Dir, string) error) error {
		dir, name, err := guard.OpenParent(r.destination.name)
		if err == nil {
			defer dir.Close()
			err = act(dir, name)
		}
		return cannotChange("write", r.destination, err)
	}
	for _, r := range results {
		if err := inPlaceOf(r, (*volume.Dir).CheckWritable); err != nil {
			return err
		}
	}
	umask := unix.Umask(0o777)
	unix.Umask(umask)
	for _, r := range results {
		file := volume.File{Content: r.content, Mode: r.mode(fs.FileMode(umask)), IsPrivate: r.holdsSecret}
		if t.mode.isGiven() {
			file.Mode, file.IsExact = fs.FileMode(mode), true
		}
		err := inPlaceOf(r, func(dir *volume.Dir, name string) error {
			file.Name = name
			if t.ifMissing {
				return dir.Add(file)
			}
			return dir.Replace(file)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// mode returns the mode of a result for which none was given.
func (r result) mode(umask fs.FileMode) fs.FileMode {
	const ownersBits = 0o700
	if r.holdsSecret {
		return r.sourceMode &^ umask & ownersBits
	}
	return r.sourceMode &^ umask
}
