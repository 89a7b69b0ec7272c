package entrypoint

import (
	"fmt"

	"initbox/entrypoint/internal/doubt"
	"initbox/entrypoint/internal/envfile"
	"initbox/entrypoint/internal/textfile"
	"initbox/internal/log"
)

func planEnvFile(s *startup, value string) ([]action, error) {
	path, take := s.pathToTake(value)
	if !take {
		return nil, nil
	}
	s.tell("load %s", path)
	return nil, s.load(envFileAt(path))
}

// envFile is a source of NAME=VALUE lines: a file that the user named, or a hook's exports.
type envFile struct {
	// name is what messages call it.
	name string
	read func() ([]byte, error)
}

func envFileAt(path string) envFile {
	return envFile{path, func() ([]byte, error) { return textfile.Read(path) }}
}

func (f envFile) assignments() ([]envfile.Assignment, error) {
	content, err := f.read()
	if err != nil {
		return nil, fmt.Errorf("cannot load %s: %w", f.name, err)
	}
	return envfile.Parse(f.name, content)
}

// load sets the variables of f in the workload's environment.
func (s *startup) load(f envFile) error {
	const mostWarnings = 10
	assignments, err := f.assignments()
	warnings := 0
	for _, a := range assignments {
		if reason := doubt.Assignment(a.Written, s.env.Lookup); reason != "" && warnings < mostWarnings {
			log.Warnf("doubtful value for %s in %s:%d: %s", a.Name, f.name, a.Line, reason)
			warnings++
		}
		s.export(a.Variable, f.name)
	}
	return err
}
