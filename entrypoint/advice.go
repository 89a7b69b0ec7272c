package entrypoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"initbox/entrypoint/internal/volume"
	"initbox/internal/text"
)

// shownPath is the name of a file, and what messages call it: the path as it was written.
type shownPath struct{ name, shown string }

func (p shownPath) join(name string) shownPath {
	return shownPath{below(p.name, name), below(p.shown, name)}
}

// cannotChange words the error of a step that changes a volume: what could not be done, where, why, and the way out.
func cannotChange(verb string, p shownPath, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s %s: %w%s", verb, p.shown, locate(err, p), adviceOnWriting(err))
}

// locate returns the cause of err. If err is about a directory above the path or a file below it, locate
// puts that name in front, unless a part of the path came from a variable and so may be a secret.
func locate(err error, p shownPath) error {
	at, located := errors.AsType[*fs.PathError](err)
	if !located || p.shown != p.name || at.Path == filepath.Clean(p.name) {
		return text.Cause(err)
	}
	return fmt.Errorf("%s: %w", at.Path, at.Err)
}

func adviceOnWriting(err error) string {
	switch {
	case errors.Is(err, volume.ErrLink):
		return "; name it by its real path"
	case errors.Is(err, unix.EROFS):
		return "; mount a writable volume there"
	case errors.Is(err, fs.ErrPermission) && os.Geteuid() == 0:
		return "; grant CAP_DAC_OVERRIDE, or start as the user who owns it"
	case errors.Is(err, fs.ErrPermission):
		return fmt.Sprintf("; let uid %d write there, in the image or with the pod's fsGroup, or mount a volume there", os.Geteuid())
	case errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.EISDIR):
		return "; check the path and its mount"
	case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
		return "; make room on the volume"
	}
	return ""
}
