package entrypoint

import (
	"errors"
	"fmt"
	"strings"

	"initbox/entrypoint/internal/envfile"
	"initbox/internal/syntax"
)

func (s *startup) envFileStep(written string) (step, error) {
	p, err := parsePath(written, syntax.ParsePath)
	return step{do: func() error {
		name, err := s.find(p)
		if name == "" {
			return err
		}
		s.tell("load %s", p)
		return s.loadEnvFile(name, p.String())
	}}, err
}

// readEnvFile parses the file at name, which messages call shown. isUsers says that the user can choose its content.
func (s *startup) readEnvFile(name, shown string) (assignments []envfile.Assignment, isUsers bool, err error) {
	content, isUsers, err := s.read(name, false)
	if err != nil {
		return nil, isUsers, fmt.Errorf("cannot load %s: %w", shown, err)
	}
	assignments, err = envfile.Parse(shown, content)
	return assignments, isUsers, err
}

func (s *startup) loadEnvFile(name, shown string) error {
	assignments, isUsers, err := s.readEnvFile(name, shown)
	if err != nil {
		return err
	}
	return s.load(assignments, origin{name: shown, isUsers: isUsers})
}

// load sets the variables of an env file or of a hook's exports, in order.
func (s *startup) load(assignments []envfile.Assignment, from origin) error {
	total := 0
	for _, a := range assignments {
		err := s.assign(a.Name, a.Value, from)
		total += len(s.env.Get(a.Name))
		if total > syntax.LargestResult { // A short file can name a long value many times.
			err = errors.New("the values so far are over 16 MiB; have the program read the large values from files")
		}
		if err != nil {
			return a.Fault(from.name, err)
		}
	}
	return nil
}

func (s *startup) setStep(written string) (step, error) {
	name, written, assigns := strings.Cut(written, "=")
	if !assigns || !envfile.ValidName(name) {
		return step{}, errors.New("use NAME=VALUE, such as 'URL=postgres://app:${DB_PASSWORD}@db/app'")
	}
	t, err := syntax.ParseText(written)
	return step{do: func() error {
		s.tell("set %s", name)
		if err := s.checkHome(t); err != nil {
			return err
		}
		return asBadValue(s.assign(name, t, origin{name: s.setting("set")}))
	}}, err
}
