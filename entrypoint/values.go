package entrypoint

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"initbox/internal/syntax"
)

// A value is a setting, or a part of one, that becomes a T when its variables are known. Any variable may
// hold a secret, so messages show a value as it was written.
type value[T any] struct {
	syntax.Text
	read func(string) (T, error)
}

// parseValue reads a value at once if it has no variables, so that a bad one is found with the bad syntax.
func parseValue[T any](written string, read func(string) (T, error)) (value[T], error) {
	text, err := syntax.ParseText(written)
	if err == nil && text.IsConstant() {
		_, err = read(text.String())
	}
	return value[T]{text, read}, err
}

func (v value[T]) get(lookup syntax.Lookup) (result T, err error) {
	expanded, err := v.Expand(lookup)
	if err == nil {
		result, err = v.read(expanded)
	}
	return result, asBadValue(err)
}

// forRoot is get for a value that root acts on.
func (v value[T]) forRoot(s *startup) (result T, err error) {
	if err := s.checkTrusted(v.Text); err != nil {
		return result, err
	}
	return v.get(s.env.Lookup)
}

// A path is a setting that names a file.
type path struct {
	syntax.Path
	// isOptional says that a - came first, as in systemd. Each step says what it lets pass then.
	isOptional bool
}

func parsePath(written string, parse func(string) (syntax.Path, error)) (p path, err error) {
	if strings.HasPrefix(written, "-/") || strings.HasPrefix(written, "-${") {
		written, p.isOptional = written[1:], true
	}
	p.Path, err = parse(written)
	return p, err
}

// resolve returns the name of the file, or "" for an optional path that a variable leaves incomplete.
func (s *startup) resolve(p path) (string, error) { return s.resolveBy(p, p.Expand) }

func (s *startup) resolveBy(p path, expand func(syntax.Lookup) (string, error)) (string, error) {
	if err := errors.Join(s.checkTrusted(p.Text), s.checkHome(p.Text)); err != nil {
		return "", err
	}
	name, err := expand(s.env.Lookup)
	if err == syntax.ErrEmptyPart && p.isOptional {
		return "", nil
	}
	return name, asBadValue(err)
}

// find is resolve for a file to load or run. It also returns "" for an optional path that is missing.
func (s *startup) find(p path) (string, error) {
	name, err := s.resolve(p)
	if err == nil && p.isOptional && isMissing(name) {
		s.exposure(name) // Root relies on the file's absence too.
		s.tell("skip %s, which is optional and missing", p)
		return "", nil
	}
	return name, err
}

// isMissing reports whether nothing is at a path. A file that is there and cannot be read is not missing.
func isMissing(name string) bool {
	_, err := os.Stat(name)
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR)
}

// errorOf makes a step's check from a function that works the step's value out.
func errorOf[T any](get func() (T, error)) func() error {
	return func() error {
		_, err := get()
		return err
	}
}
