package entrypoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"initbox/entrypoint/internal/textfile"
	"initbox/entrypoint/internal/volume"
	"initbox/internal/syntax"
	"initbox/internal/text"
)

// This file keeps one rule: nothing that the workload's user can write makes root run or reveal anything.
// Such a hook is refused. Such a file is read only if the user could read it, and its variables reach
// neither root's hooks nor root's paths.

type trust struct {
	// cachedGuard is nil when readingGuard has to make it again.
	cachedGuard *volume.Guard
	// trusted maps each file that root has relied on to the user who was expected at the time, or to nil.
	trusted map[string]*volume.User
}

// guard returns the Guard for changing files. It has a user only if we are root, and a user was named.
func (s *startup) guard() (volume.Guard, error) {
	who, err := s.finalUser()
	switch {
	case !who.isNamed() || os.Geteuid() != 0:
		return volume.Guard{}, err
	case err != nil:
		return volume.Guard{User: volume.Anyone}, err
	}
	return volume.Guard{User: &volume.User{UID: who.UID, GID: who.GID, Groups: who.Groups}}, nil
}

// readingGuard returns the Guard for reading and running files. It also counts what --dir will give away.
func (s *startup) readingGuard() volume.Guard {
	if s.cachedGuard != nil {
		return *s.cachedGuard
	}
	guard, _ := s.guard() // A hook may yet create the user, and the user's step reports the error.
	for _, d := range s.directories {
		if name, err := s.resolve(d.path); guard.User != nil && name != "" && err == nil {
			guard.ExpectGift(name, s.chown)
		}
	}
	s.cachedGuard = &guard
	return guard
}

// exposure returns the place at which the user can change a file, or "" if root may rely on the file.
func (s *startup) exposure(name string) string {
	guard := s.readingGuard()
	place := guard.Exposure(name)
	if place == "" {
		put(&s.trusted, name, guard.User)
	}
	return place
}

// checkTrustedFiles is for a user whom an env file or a hook has chosen. It refuses one who can write
// a file that root has relied on, since that user could choose root at the next start.
func (s *startup) checkTrustedFiles(who identity) error {
	for name, expected := range s.trusted {
		if expected == volume.Anyone || expected != nil && expected.UID == who.UID {
			continue
		}
		if place := s.readingGuard().Exposure(name); place != "" {
			return fmt.Errorf("cannot become %s: root has relied on %s, which that user can change at %s; "+
				"name the user in the image or for the container, or mount the file read-only", who.spec, name, place)
		}
	}
	return nil
}

// open opens a file to read, and reports whether the user can choose its content. isUsersChoice says that
// the user can choose the name. Its errors do not repeat the name.
func (s *startup) open(name string, isUsersChoice bool) (file *os.File, isUsers bool, err error) {
	isUsers = isUsersChoice || s.exposure(name) != ""
	if guard := s.readingGuard(); isUsers && guard.User != nil {
		file, err = guard.OpenAsUser(name)
	} else {
		file, err = os.OpenFile(name, os.O_RDONLY|unix.O_NOCTTY, 0)
	}
	return file, isUsers, adviceOnReading(text.Cause(err))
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

func adviceOnReading(err error) error {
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

// checkTrusted refuses a value that root would act on, if the user has set one of its variables.
func (s *startup) checkTrusted(t syntax.Text) error {
	if name := s.usersVariableIn(t); name != "" {
		return badValue{fmt.Errorf("%s comes from %s, which the workload's user can write; set it for the container, or mount that file read-only",
			name, s.setByUser[name].file)}
	}
	return nil
}

// usersVariableIn returns the name of a variable in t that the user has set, or "".
func (s *startup) usersVariableIn(t syntax.Text) string {
	for _, name := range t.Names() {
		if _, isUsers := s.setByUser[name]; isUsers {
			return name
		}
	}
	return ""
}
