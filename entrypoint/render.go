package entrypoint

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"initbox/entrypoint/internal/textfile"
	"initbox/internal/syntax"
)

// result is the template of one file, ready to be written.
type result struct {
	destination shownPath
	content     string
	sourceMode  fs.FileMode
	holdsSecret bool
}

// mostTemplateBytes bounds the whole of one SRC, all of which is in memory before the first file is written.
const mostTemplateBytes = syntax.LargestResult

// templateSuffix is dropped from a name that a result takes from its source, as in nginx's image.
const templateSuffix = ".template"

// rendering is the state of one render.
type rendering struct {
	*startup
	ifMissing bool
	// avoid lists the directories not to enter: the destination, and each directory that is being read,
	// since a link may lead back to it.
	avoid   []fs.FileInfo
	results []result
	// sources maps the name of each result to what it is made from.
	sources      map[string]string
	files, bytes int
	problems     *multierror.Error
}

// render returns the files that are to be written, and changes nothing.
func (s *startup) render(t template) ([]result, error) {
	sourceName, err := s.resolve(t.source)
	if err != nil || t.source.isOptional && isMissing(sourceName) {
		return nil, err
	}
	destinationName, err := s.resolve(t.destination)
	if err != nil {
		return nil, err
	}
	source, destination := shownPath{sourceName, t.source.String()}, shownPath{destinationName, t.destination.String()}
	r := rendering{startup: s, ifMissing: t.ifMissing, sources: map[string]string{}}
	from, _ := os.Stat(source.name) // r.add reports the error.
	to, err := os.Stat(destination.name)
	switch {
	case from != nil && from.IsDir() && err == nil && !os.SameFile(from, to):
		r.avoid = append(r.avoid, to)
	case from != nil && from.IsDir():
	case err == nil && to.IsDir() || strings.HasSuffix(destination.name, "/"): // As cp does.
		destination = shownPath{below(destination.name, resultName(source.name)), below(destination.shown, resultName(source.shown))}
	}
	r.add(source, destination)
	if r.isTooLarge() {
		return nil, fmt.Errorf("cannot read the template %s: with its results it is over 16 MiB or %d files; name only the files that hold a ${}", source.shown, mostFiles)
	}
	return r.results, r.problems.ErrorOrNil()
}

func resultName(source string) string {
	name := filepath.Base(source)
	return cmp.Or(strings.TrimSuffix(name, templateSuffix), name)
}

func (r *rendering) isTooLarge() bool {
	return r.files > mostFiles || r.bytes > mostTemplateBytes
}

// add renders a file, or the files below a directory. It follows links, since every file of a ConfigMap is a link.
func (r *rendering) add(source, destination shownPath) {
	r.files++
	info, err := os.Stat(source.name)
	isDir := err == nil && info.IsDir()
	old, oldErr := os.Stat(destination.name)
	switch {
	case err == nil && oldErr == nil && os.SameFile(info, old):
		err = errors.New("it is its own DST, and would be lost; write the result to another path")
	case !isDir && r.ifMissing && oldErr == nil:
		return // A restart needs neither this source nor its variables.
	case err != nil:
		err = adviceOnReading(err)
	case info.Mode().IsRegular():
		err = r.addFile(source, destination, info.Mode().Perm())
	case !isDir:
		err = errors.New("it is not a regular file; name a file or a directory")
	case !slices.ContainsFunc(r.avoid, func(other fs.FileInfo) bool { return os.SameFile(info, other) }):
		r.avoid = append(r.avoid, info)
		err = r.addDirectory(source, destination, oldErr == nil)
		r.avoid = r.avoid[:len(r.avoid)-1]
	}
	if err != nil {
		r.problems = multierror.Append(r.problems, fmt.Errorf("cannot use the template %s: %w", source.shown, err))
	}
}

func (r *rendering) addDirectory(source, destination shownPath, destinationExists bool) error {
	entries, isUsers, err := r.list(source.name)
	if err != nil {
		return err
	}
	if isUsers && destinationExists && !r.foreseeingGuard().MayWrite(destination.name) {
		return fmt.Errorf("the workload's user can add files to it, which root would then write into %s; "+
			"mount it read-only, name each file, or give DST to the user with --dir", destination.shown)
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	for _, entry := range entries {
		// A ConfigMap keeps its versions under names that begin with two dots.
		if name := entry.Name(); strings.HasPrefix(name, "..") || isSetAside(name) || r.isTooLarge() {
			r.files++
		} else {
			r.add(source.join(name), destination.join(resultName(name)))
		}
	}
	return nil
}

func (r *rendering) addFile(source, destination shownPath, mode fs.FileMode) error {
	if other, isTaken := r.sources[destination.name]; isTaken {
		return fmt.Errorf("%s is written from %s too; remove one of them", destination.shown, other)
	}
	r.sources[destination.name] = source.shown
	content, _, err := r.read(source.name, false)
	if err != nil {
		return err
	}
	r.bytes += len(content)
	decoded := textfile.Decode(content)
	if isBinary := strings.Contains(decoded, "\x00"); isBinary {
		decoded = ""
	}
	problems := multierror.Append(nil, r.findBareName(decoded))
	holdsSecret := false
	if strings.Contains(decoded, "${") { // Any other file is copied byte for byte.
		parsed, syntaxErr := syntax.ParseTemplate(decoded)
		expanded, err := parsed.Expand(r.env.Lookup)
		problems = multierror.Append(problems, syntaxErr, err)
		r.bytes += max(len(expanded)-len(content), 0)
		content, holdsSecret = expanded, r.refersToSecret(parsed)
	}
	for _, err := range problems.WrappedErrors() {
		problem, _ := errors.AsType[syntax.Problem](err)
		r.problems = multierror.Append(r.problems, fmt.Errorf("cannot expand %s:%d: %w", source.shown, max(problem.Line, 1), err))
	}
	r.results = append(r.results, result{destination, content, mode, holdsSecret})
	return nil
}

// findBareName refuses the first $NAME that envsubst would have replaced. It passes over names that the file's own
// reader is likely to expand: any name in a script or a comment, and $HOME and its like anywhere.
func (s *startup) findBareName(source string) error {
	if strings.HasPrefix(source, "#!") {
		return nil
	}
	usual := []string{"", "HOME", "PATH", "PWD", "TERM", "_"}
	number := 0
	for line := range strings.Lines(source) {
		number++
		_, rest, found := strings.Cut(line, "$")
		if !found || strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		for afterDollar := range strings.SplitSeq(rest, "$") {
			name := syntax.LeadingName(afterDollar)
			if _, isSet := s.env.Lookup(name); isSet && !slices.Contains(usual, name) {
				return syntax.Problem{Line: number, Cause: fmt.Errorf(
					"$%s is ambiguous, since that variable is set; write ${%[1]s} to have it replaced, or $${%[1]s} to leave it to the file's reader", name)}
			}
		}
	}
	return nil
}
