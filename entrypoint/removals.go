package entrypoint

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"initbox/entrypoint/internal/volume"
	"initbox/internal/expand"
	"initbox/internal/log"
)

// removal is a value of --remove.
type removal struct {
	term
	// dir is the path of the directory, and name the last part of the value.
	dir, name string
	// pattern is name for filepath.Match, or "" if name has no wildcard.
	pattern string
	// lacksVariable says that a ${} is empty where that matters: /data/${APP}/* would match far too much.
	lacksVariable bool
	// optional says that a removal which lacks a variable is skipped without a warning.
	optional bool
}

var (
	// These escape the syntax of filepath.Match. In a value only * and ? stay special, and in a variable nothing does.
	escapeValue    = strings.NewReplacer(`\`, `\\`, `[`, `\[`).Replace
	escapeVariable = strings.NewReplacer(`\`, `\\`, `[`, `\[`, `*`, `\*`, `?`, `\?`).Replace

	errWildcardInRoot = errors.New("a wildcard in / could match /bin or /lib; name the file itself")
)

func parseRemoval(x expander, value string) (r removal, err error) {
	value, r.optional = x.cutOptional(value)
	r.term, err = x.term(value)
	if err != nil {
		return r, err
	}
	r.dir, r.name = filepath.Split(r.text)
	dirPattern, namePattern := filepath.Split(x.pattern(value))
	if namePattern != escapeVariable(r.name) {
		r.pattern = namePattern
	}
	namesOneFile := r.pattern == "" && r.name != ""
	if !namesOneFile && x.on && expand.LeavesEmpty(value, x.lookup) {
		r.lacksVariable = true
		return r, nil
	}
	switch {
	case r.pattern != "" && filepath.Clean(r.dir) == "/":
		err = errWildcardInRoot
	case r.name == "", r.name == ".", r.name == "..":
		err = errors.New("it names no file; use a path such as /run/app/app.pid, or a pattern such as '/run/app/*.lock'")
	case dirPattern != escapeVariable(r.dir):
		err = errors.New("* and ? work only in the last part of the path; give a value for each directory")
	}
	return r, err
}

// pattern expands a value for filepath.Match.
func (x expander) pattern(written string) string {
	if lookup := x.lookup; lookup != nil {
		x.lookup = func(name string) (string, bool) {
			value, set := lookup(name)
			return escapeVariable(value), set
		}
	}
	pattern, _ := x.term(escapeValue(written)) // The caller has seen the same errors.
	return pattern.text
}

// matches reports whether the pattern matches name. As in the shell, a wildcard does not match a leading dot.
func (r removal) matches(name string) bool {
	matched, _ := filepath.Match(r.pattern, name) // All that could be malformed is escaped.
	return matched && (name[0] != '.' || r.name[0] == '.')
}

func planRemoval(s *startup, value string) ([]action, error) {
	r, err := parseRemoval(s.expander(), value) // No action before the removals sets a variable.
	switch {
	case err != nil:
		return nil, asBadValue(err)
	case r.lacksVariable && r.optional:
		s.tell("remove nothing for %s, since a variable in it is empty", r.term)
	case r.lacksVariable:
		log.Warnf("removing nothing for %s, since a variable in it is empty; set that, or put a - before the path to allow this", r.term)
	default:
		return []action{{describe: fixedLine("remove " + r.written), check: r.check, do: r.do}}, nil
	}
	return nil, nil
}

func (r removal) check() error {
	dir, err := r.open()
	if err == nil {
		dir.Close()
	}
	return r.refusal(err)
}

// do removes the files. It only warns of a file that it cannot remove, since the workload may start all the same.
func (r removal) do() error {
	dir, err := r.open()
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		return nil
	}
	if refusal := r.refusal(err); refusal != nil {
		return refusal
	}
	if err == nil {
		defer dir.Close()
		err = r.removeFrom(dir)
	}
	if err != nil {
		log.Warnf("%v; going on", cannotChange("remove", r.term, err))
	}
	return nil
}

func (r removal) open() (*volume.Dir, error) {
	dir, err := volume.OpenOptions{TrustedLinks: true}.Open(r.dir)
	if err == nil && r.pattern != "" && dir.IsRoot() {
		dir.Close()
		return nil, errWildcardInRoot
	}
	return dir, err
}

func (r removal) removeFrom(dir *volume.Dir) error {
	if r.pattern == "" {
		return dir.Remove(r.name)
	}
	return dir.RemoveMatching(r.matches)
}

// refusal returns the error that stops the start, if err says that the path leads where a removal must not go.
func (r removal) refusal(err error) error {
	if errors.Is(err, volume.ErrLink) || err == errWildcardInRoot {
		return cannotChange("remove", r.term, err)
	}
	return nil
}
