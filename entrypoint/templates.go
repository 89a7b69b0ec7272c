package entrypoint

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/go-multierror"
	"golang.org/x/sys/unix"

	"initbox/entrypoint/internal/volume"
	"initbox/internal/log"
)

// template is a file or a directory, and where its copy goes.
type template struct {
	source, destination term
	// optional lets the source be missing.
	optional bool
	// ifMissing leaves each file that exists as it is.
	ifMissing bool
}

func parseTemplate(x expander, value string) (t template, err error) {
	value, t.optional = x.cutOptional(value)
	parts := x.fields(value)
	if len(parts) != 2 || slices.Contains(parts, "") {
		return t, errors.New("use SRC:DST, such as /etc/app/app.conf.in:/run/app/app.conf")
	}
	paths, err := x.terms(parts...)
	t.source, t.destination = paths[0], paths[1]
	lacksSource := t.source.text == "" && !t.optional
	if err == nil && (lacksSource || t.destination.text == "") {
		err = errors.New("a path is empty; check its variables")
	}
	return t, err
}

func parseTemplateIfMissing(x expander, value string) (template, error) {
	t, err := parseTemplate(x, value)
	t.ifMissing = true
	return t, err
}

func planTemplate(s *startup, value string) ([]action, error) {
	return s.planTemplateBy(parseTemplate, value)
}

func planTemplateIfMissing(s *startup, value string) ([]action, error) {
	return s.planTemplateBy(parseTemplateIfMissing, value)
}

func (s *startup) planTemplateBy(parse parser[template], value string) ([]action, error) {
	t, err := parse(s.expander(), value) // Even beside an error, t has the paths as they were written.
	actions := []action{{
		describe: fixedLine(t.String()),
		check:    withParsed(s, parse, value, s.checkTemplate),
		do:       withParsed(s, parse, value, s.writeTemplate),
	}}
	// After a hook the check is skipped, since the hook may provide the template or its variables. The
	// syntax of a template that exists can still be checked.
	if s.othersActFirst && !s.dry && err == nil {
		_, err = t.render(nil)
		return actions, multierror.Append(nil, slices.DeleteFunc(each(err), isUnreadable)...).ErrorOrNil()
	}
	return actions, nil
}

// String is the template's line of the plan.
func (t template) String() string {
	line := "write " + t.destination.written
	if t.ifMissing {
		line += ", if it is missing,"
	}
	line += " from " + t.source.written
	if t.optional {
		line += ", if that exists"
	}
	return line
}

func (s *startup) checkTemplate(t template) error {
	files, err := t.render(s.lookup)
	for _, file := range files {
		s.planned.files = append(s.planned.files, filepath.Base(file.destination.text))
		if s.dry { // A real start warns as it writes the file.
			file.warnOfDoubts(s.lookup)
		}
	}
	for _, file := range files {
		if refusal := file.checkDestination(len(s.Dirs) > 0); refusal != nil {
			return multierror.Append(err, refusal) // The other files most likely have the same trouble.
		}
	}
	return err
}

// writeTemplate writes nothing unless all the files have been rendered.
func (s *startup) writeTemplate(t template) error {
	who, err := s.finalUser()
	if err != nil {
		return err
	}
	files, err := t.render(s.lookup)
	for i := 0; i < len(files) && err == nil; i++ {
		files[i].warnOfDoubts(s.lookup)
		err = cannotChange("write", files[i].destination, files[i].write(who.owner()))
	}
	return err
}

func (r rendered) write(owner *volume.Owner) error {
	path, name := filepath.Split(r.destination.text)
	dir, err := volume.OpenOptions{Create: true, Owner: owner, TrustedLinks: true}.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	file := volume.File{Name: name, Content: r.content, Mode: r.sourceInfo.Mode(), Owner: owner}
	switch {
	case r.ifMissing:
		err = dir.Add(file)
		if err == nil && !isPresent(r.destination.text) {
			log.Warnf("%s is not written, since it is a link to nothing; give the link's target as DST", r.destination)
		}
		return err
	case !r.isOwnSource():
		return dir.ReplaceOrOverwrite(file)
	case dir.IsMounted(name):
		return errMountedSource
	}
	return dir.Replace(file)
}

var errMountedSource = errors.New("it is the mounted template itself, which would be lost; mount the template at another path")

// isOwnSource reports whether the result is to take the place of its template.
func (r rendered) isOwnSource() bool {
	destination, err := os.Lstat(r.destination.text)
	return err == nil && os.SameFile(r.sourceInfo, destination)
}

// checkDestination reports why the file could not be written. modeMayChange says that a --dir comes
// first, and may grant a permission that is lacking now.
func (r rendered) checkDestination(modeMayChange bool) error {
	path := filepath.Dir(r.destination.text)
	name := filepath.Base(r.destination.text)
	dir, err := volume.OpenOptions{CheckCreate: true, TrustedLinks: true}.Open(path)
	if err == nil {
		defer dir.Close()
		switch {
		case !dir.IsMounted(name):
			err = unix.Access(path, unix.W_OK)
		case r.isOwnSource():
			err = errMountedSource
		default:
			err = unix.Access(r.destination.text, unix.W_OK)
		}
	}
	if errors.Is(err, fs.ErrNotExist) || (errors.Is(err, fs.ErrPermission) && modeMayChange) {
		return nil
	}
	return cannotChange("write", r.destination, err)
}
