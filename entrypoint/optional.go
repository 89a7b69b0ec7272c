package entrypoint

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// cutOptional takes off the "-" that makes a path optional, as in systemd. The path has to be
// absolute or to begin with a variable, since a relative path may begin with "-" itself.
func (x expander) cutOptional(written string) (path string, optional bool) {
	if strings.HasPrefix(written, "-/") || x.on && strings.HasPrefix(written, "-${") {
		return written[1:], true
	}
	return written, false
}

// isMissing reports whether nothing is at path. A file that is there and cannot be read is not missing.
func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR)
}

// isPresent reports whether something is known to be at path. A path that we may not look at is neither
// present nor missing.
func isPresent(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// pathToTake returns the path that a value of --env-file or --hooks names, and whether to load or run it.
// An optional path that is missing is not taken, nor is a path that was taken before.
func (s *startup) pathToTake(value string) (path string, take bool) {
	path, optional := expander{}.cutOptional(value)
	if optional && isMissing(path) {
		s.tell("skip %s, which is optional and missing", path)
		return path, false
	}
	return path, s.firstTime(path)
}
