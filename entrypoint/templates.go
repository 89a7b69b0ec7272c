package entrypoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"
	"golang.org/x/sys/unix"

	"initbox/entrypoint/internal/textfile"
	"initbox/entrypoint/internal/volume"
	"initbox/internal/expand"
	"initbox/internal/text"
)

// template is a file or a directory, and where its copy goes.
type template struct{ source, destination term }

func parseTemplate(x expander, value string) (template, error) {
	parts := x.fields(value)
	if len(parts) != 2 || slices.Contains(parts, "") {
		return template{}, errors.New("use SRC:DST, such as /etc/app/app.conf.in:/run/app/app.conf")
	}
	paths, err := x.terms(parts...)
	if err == nil && slices.Contains(texts(paths), "") {
		err = errors.New("a path is empty; check its variables")
	}
	return template{paths[0], paths[1]}, err
}

func planTemplate(s *startup, value string) (actions []action, err error) {
	parts := s.expander().fields(value)
	actions = []action{{
		describe: func() string { return "write " + parts[len(parts)-1] + " from " + parts[0] },
		check: with(s, parseTemplate, value, func(t template) error {
			files, err := t.render(s.lookup)
			for _, file := range files {
				s.foreseen.files = append(s.foreseen.files, filepath.Base(file.destination.text))
			}
			if len(files) > 0 {
				err = multierror.Append(err, files[0].checkDestination(len(s.Dirs) > 0)).ErrorOrNil()
			}
			return err
		}),
		do: with(s, parseTemplate, value, func(t template) error {
			who, err := s.finalUser()
			if err != nil {
				return err
			}
			return t.copy(s.lookup, who.owner())
		}),
	}}
	// A hook may provide a template or its variables, but is not there to mend its syntax.
	if t, err := parseTemplate(s.expander(), value); s.unforeseeable && !s.dry && err == nil {
		_, err = t.render(nil)
		return actions, multierror.Append(nil, slices.DeleteFunc(each(err), isUnreadable)...).ErrorOrNil()
	}
	return actions, nil
}

// copy writes nothing unless all the files have been rendered.
func (t template) copy(lookup expand.Lookup, owner *volume.Owner) error {
	files, err := t.render(lookup)
	for i := 0; i < len(files) && err == nil; i++ {
		err = files[i].write(owner)
	}
	return err
}

// rendered is a file that is ready to be written.
type rendered struct {
	destination term
	content     string
	mode        fs.FileMode
}

func (r rendered) write(owner *volume.Owner) error {
	path, name := filepath.Split(r.destination.text)
	dir, err := volume.Approach{Create: true, Owner: owner, TrustedLinks: true}.Open(path)
	if err == nil {
		defer dir.Close()
		err = dir.Replace(name, r.content, r.mode, owner)
	}
	return r.cannotWrite(err)
}

// checkDestination is told whether a step before ours may still open the directory up.
func (r rendered) checkDestination(modeMayChange bool) error {
	path := filepath.Dir(r.destination.text)
	dir, err := volume.Approach{TrustedLinks: true}.Open(path)
	if err == nil {
		dir.Close()
		err = unix.Access(path, unix.W_OK)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) && modeMayChange {
		return nil
	}
	return r.cannotWrite(err)
}

func (r rendered) cannotWrite(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write %s: %w%s", r.destination, locate(err, r.destination), adviceOnWriting(err))
}

// rendering is the state of one render.
type rendering struct {
	lookup expand.Lookup
	// avoid are the directories not to enter: the destination, and those that a link leads back to.
	avoid    []fs.FileInfo
	files    []rendered
	problems *multierror.Error
}

func (t template) render(lookup expand.Lookup) ([]rendered, error) {
	r := rendering{lookup: lookup}
	source, _ := os.Stat(t.source.text) // add reports it.
	destination, err := os.Stat(t.destination.text)
	switch {
	case source != nil && source.IsDir():
		if err == nil && !os.SameFile(source, destination) {
			r.avoid = append(r.avoid, destination)
		}
	case err == nil && destination.IsDir() || strings.HasSuffix(t.destination.text, "/"): // As cp does.
		t.destination = t.destination.join(term{filepath.Base(t.source.written), filepath.Base(t.source.text)})
	}
	r.add(t)
	return r.files, r.problems.ErrorOrNil()
}

// add follows links, since every file of a ConfigMap is one.
func (r *rendering) add(t template) {
	info, err := os.Stat(t.source.text)
	switch {
	case err != nil:
		err = textfile.Advise(text.Cause(err))
	case !info.IsDir():
		err = r.addFile(t, info.Mode())
	case !slices.ContainsFunc(r.avoid, func(other fs.FileInfo) bool { return os.SameFile(info, other) }):
		r.avoid = append(r.avoid, info)
		err = r.addDirectory(t)
		r.avoid = r.avoid[:len(r.avoid)-1]
	}
	if err != nil {
		r.problems = multierror.Append(r.problems, unreadable{fmt.Errorf("cannot read the template %s: %w", t.source, err)})
	}
}

func (r *rendering) addDirectory(t template) error {
	entries, err := os.ReadDir(t.source.text)
	for _, entry := range entries {
		// A ConfigMap keeps its versions under names that begin with two dots.
		if name := (term{entry.Name(), entry.Name()}); !strings.HasPrefix(name.text, "..") && !isLeftover(name.text) {
			r.add(template{t.source.join(name), t.destination.join(name)})
		}
	}
	return textfile.Advise(text.Cause(err))
}

func (r *rendering) addFile(t template, mode fs.FileMode) error {
	if !mode.IsRegular() {
		return errors.New("it is not a regular file; name a file or a directory")
	}
	source, err := textfile.Read(t.source.text)
	if err != nil {
		return err
	}
	content, problems := expand.Text(textfile.Decode(source), r.lookup)
	for _, problem := range problems {
		r.problems = multierror.Append(r.problems, fmt.Errorf("cannot expand %s:%d: %w", t.source, problem.Line, problem.Cause))
	}
	r.files = append(r.files, rendered{t.destination, content, mode})
	return nil
}

// unreadable is the problem of a template whose text was never seen.
type unreadable struct{ error }

func isUnreadable(err error) bool {
	_, is := errors.AsType[unreadable](err)
	return is
}

func (t term) join(name term) term {
	return term{strings.TrimSuffix(t.written, "/") + "/" + name.written, strings.TrimSuffix(t.text, "/") + "/" + name.text}
}
