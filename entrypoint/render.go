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

	"initbox/entrypoint/internal/doubt"
	"initbox/entrypoint/internal/textfile"
	"initbox/internal/expand"
	"initbox/internal/log"
	"initbox/internal/text"
)

// rendered is the template of one file, ready to be written.
type rendered struct {
	template
	sourceInfo fs.FileInfo
	// sourceText is the content before its expansion.
	sourceText, content string
}

// warnOfDoubts warns where the template would be treated otherwise by envsubst or by nginx's image.
func (r rendered) warnOfDoubts(lookup expand.Lookup) {
	if bare := doubt.Template(r.sourceText, lookup); bare.Name != "" {
		log.Warnf("%s:%d: $%s stays as it is, though that variable is set; to have it replaced, write ${%[3]s}", r.source, bare.Line, bare.Name)
	}
	if info, err := os.Lstat(r.destination.text); err == nil && info.Mode().Type() == fs.ModeSymlink && !r.ifMissing {
		log.Warnf("%s is a link, and is replaced by a file; to write to its target, give that as DST", r.destination)
	}
	const suffix = ".template"
	if name := filepath.Base(r.source.text); strings.HasSuffix(name, suffix) && name == filepath.Base(r.destination.text) {
		log.Warnf("%s keeps the %s of its source; rename the source, or give the result's name as DST", r.destination, suffix)
	}
}

// rendering is the state of one render.
type rendering struct {
	lookup expand.Lookup
	// avoid lists the directories not to enter: the destination, and each directory that is being read,
	// since a link may lead back to it.
	avoid    []fs.FileInfo
	files    []rendered
	problems *multierror.Error
}

// render returns the files that are to be written, and changes nothing. With a nil lookup it checks only the syntax.
func (t template) render(lookup expand.Lookup) ([]rendered, error) {
	if t.optional && isMissing(t.source.text) {
		return nil, nil
	}
	r := rendering{lookup: lookup}
	source, _ := os.Stat(t.source.text) // r.add reports the error.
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

// add renders a file, or the files below a directory. It follows links, since every file of a ConfigMap is a link.
func (r *rendering) add(t template) {
	info, err := os.Stat(t.source.text)
	isDir := err == nil && info.IsDir()
	switch {
	case !isDir && t.ifMissing && isPresent(t.destination.text):
		return // A restart needs neither this source nor its variables.
	case err != nil:
		err = textfile.Advise(text.Cause(err))
	case !isDir:
		err = r.addFile(t, info)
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
		name := term{entry.Name(), entry.Name()}
		if !strings.HasPrefix(name.text, "..") && !isLeftover(name.text) {
			r.add(template{source: t.source.join(name), destination: t.destination.join(name), ifMissing: t.ifMissing})
		}
	}
	return textfile.Advise(text.Cause(err))
}

func (r *rendering) addFile(t template, info fs.FileInfo) error {
	if !info.Mode().IsRegular() {
		return errors.New("it is not a regular file; name a file or a directory")
	}
	raw, err := textfile.Read(t.source.text)
	if err != nil {
		return err
	}
	source := textfile.Decode(raw)
	content, problems := expand.Text(source, r.lookup)
	for _, problem := range problems {
		r.problems = multierror.Append(r.problems, fmt.Errorf("cannot expand %s:%d: %w", t.source, problem.Line, problem.Cause))
	}
	r.files = append(r.files, rendered{template: t, sourceInfo: info, sourceText: source, content: content})
	return nil
}

// unreadable marks the error of a template that could not be read, as opposed to an error in its text.
type unreadable struct{ error }

func isUnreadable(err error) bool {
	_, is := errors.AsType[unreadable](err)
	return is
}

func (t term) join(name term) term {
	return term{strings.TrimSuffix(t.written, "/") + "/" + name.written, strings.TrimSuffix(t.text, "/") + "/" + name.text}
}
