package entrypoint

import (
	"fmt"
	"os"
	"slices"

	"initbox/entrypoint/internal/volume"
	"initbox/internal/syntax"
)

// This file keeps one rule: nothing that the workload's user can write makes root run or reveal anything.
// Such a hook is refused. Such a file is read only if the user could read it, and its variables reach
// neither root's hooks nor root's paths.

type trust struct {
	// cachedGuard is nil when foreseeingGuard has to make it again.
	cachedGuard *volume.Guard
	// trusted maps each file that root has relied on to the user who was expected at the time, or to nil.
	trusted map[string]*volume.User
}

// guard returns the Guard for files as they are now. It has a user only if we are root, and a user was named.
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

// foreseeingGuard is guard for a step that must judge the first start as it will a restart: it counts what --dir will give away.
func (s *startup) foreseeingGuard() volume.Guard {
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
	guard := s.foreseeingGuard()
	place := guard.Exposure(name)
	if place == "" {
		s.trusted[name] = guard.User
	}
	return place
}

// checkTrustedFiles is for a user or a --dir that an env file or a hook has chosen. It refuses a user who can
// write a file that root has relied on, since that user could choose root at the next start.
func (s *startup) checkTrustedFiles(who identity) error {
	hasLateGift := slices.ContainsFunc(s.directories, func(d *directory) bool { return !d.path.IsConstant() })
	for name, expected := range s.trusted {
		if !hasLateGift && (expected == volume.Anyone || expected != nil && expected.UID == who.UID) {
			continue
		}
		if place := s.foreseeingGuard().Exposure(name); place != "" {
			return fmt.Errorf("cannot become %s: root has relied on %s, which that user can change at %s; "+
				"name the user and the directories for the container, or mount the file read-only", who.spec, name, place)
		}
	}
	return nil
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
