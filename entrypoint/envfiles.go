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
		file, err := s.readEnvFile(name, p.String())
		if err != nil {
			return err
		}
		return s.load(file)
	}}, err
}

// envFile is the parsed content of a file that the user named, or of a hook's exports.
type envFile struct {
	origin
	assignments []envfile.Assignment
}

// readEnvFile parses the file at name, which messages call shown.
func (s *startup) readEnvFile(name, shown string) (envFile, error) {
	content, isUsers, err := s.read(name, false)
	if err != nil {
		return envFile{}, fmt.Errorf("cannot load %s: %w", shown, err)
	}
	assignments, err := envfile.Parse(shown, content)
	return envFile{origin{name: shown, isUsers: isUsers}, assignments}, err
}

// load sets the variables of a file, in order.
func (s *startup) load(file envFile) error {
	total := 0
	for _, a := range file.assignments {
		err := s.assign(a.Name, a.Value, file.origin)
		total += len(s.env.Get(a.Name))
		if total > syntax.LargestResult { // A short file can name a long value many times.
			err = errors.New("the values so far are over 16 MiB; have the program read the large values from files")
		}
		if err != nil {
			return a.Fault(file.name, err)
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
