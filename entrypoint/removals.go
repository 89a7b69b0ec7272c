package entrypoint

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"initbox/entrypoint/internal/volume"
	"initbox/internal/log"
	"initbox/internal/syntax"
)

func (s *startup) removalStep(written string) (step, error) {
	p, err := parsePath(written, syntax.ParsePattern)
	if err == nil && p.IsConstant() {
		err = checkPattern(p.String())
	}
	return step{
		describe: s.says("remove %s", p),
		check:    func() error { return s.remove(p, true) },
		do:       func() error { return s.remove(p, false) },
	}, err
}

func checkPattern(pattern string) error {
	if name := filepath.Base(pattern); strings.HasSuffix(pattern, "/") || name == "." || name == ".." {
		return errors.New("it names no file; use a path such as /run/app/app.pid, or a pattern such as '/run/app/*.lock'")
	}
	return nil
}

// remove fails for a path that leads where a removal must not go. It only warns of a file that stays,
// since the workload may start all the same.
func (s *startup) remove(p path, onlyCheck bool) error {
	pattern, err := s.resolveBy(p, p.Pattern)
	if pattern == "" {
		return err
	}
	if err := checkPattern(pattern); err != nil {
		return badValue{err}
	}
	shown := shownPath{pattern, p.String()}
	removal, err := s.foreseeingGuard().OpenRemoval(pattern)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ENOTDIR):
		return nil
	case errors.Is(err, volume.ErrLink), err == volume.ErrWildcardInRoot:
		return cannotChange("remove", shown, err)
	case err == nil:
		defer removal.Close()
	}
	if onlyCheck {
		return nil
	}
	if err == nil {
		err = removal.Do()
	}
	if err != nil {
		log.Warnf("%v; going on", cannotChange("remove", shown, err))
	}
	return nil
}
