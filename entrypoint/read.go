package entrypoint

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"initbox/entrypoint/internal/textfile"
	"initbox/entrypoint/internal/volume"
	"initbox/internal/text"
)

// open opens a file to read, and reports whether the user can choose its content. isUsersChoice says that
// the user can choose the name. Its errors do not repeat the name.
func (s *startup) open(name string, isUsersChoice bool) (file *os.File, isUsers bool, err error) {
	isUsers = isUsersChoice || s.exposure(name) != ""
	if guard := s.foreseeingGuard(); isUsers && guard.User != nil {
		file, err = guard.OpenAsUser(name)
	} else {
		file, err = os.OpenFile(name, os.O_RDONLY|unix.O_NOCTTY, 0)
	}
	return file, isUsers, adviceOnReading(err)
}

func (s *startup) read(name string, isUsersChoice bool) (content string, isUsers bool, err error) {
	file, isUsers, err := s.open(name, isUsersChoice)
	if err != nil {
		return "", isUsers, err
	}
	defer file.Close()
	content, err = textfile.Read(file)
	return content, isUsers, err
}

// list returns the entries of a directory, in no order.
func (s *startup) list(name string) (entries []fs.DirEntry, isUsers bool, err error) {
	dir, isUsers, err := s.open(name, false)
	if err != nil {
		return nil, isUsers, err
	}
	defer dir.Close()
	entries, err = dir.ReadDir(mostFiles + 1)
	switch {
	case len(entries) > mostFiles:
		return nil, isUsers, errTooManyFiles
	case err == io.EOF:
		return nil, isUsers, nil
	}
	return entries, isUsers, adviceOnReading(err)
}

// mostFiles bounds a directory of hooks, and the whole of a template's SRC.
const mostFiles = 10_000

var errTooManyFiles = fmt.Errorf("it has over %d files; check that it is the right directory", mostFiles)

// adviceOnReading returns the cause of err without the path, and with the way out.
func adviceOnReading(err error) error {
	err = text.Cause(err)
	switch {
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR):
		return fmt.Errorf("%w; check the path and its mount", err)
	case errors.Is(err, volume.ErrNotUsers):
		return fmt.Errorf("%w; let the workload's user read it, or name it where that user cannot write", err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; make it readable by uid %d", err, os.Geteuid())
	}
	return err
}
