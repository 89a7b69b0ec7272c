package entrypoint

import (
	"fmt"

	"initbox/entrypoint/internal/envfile"
	"initbox/entrypoint/internal/textfile"
)

func planEnvFile(s *startup, path string) ([]action, error) {
	if !s.firstTime(path) {
		return nil, nil
	}
	s.tell("load %s", path)
	return nil, s.load(envFileAt(path))
}

// envFile is what messages call one, and how to get at its content.
type envFile struct {
	name string
	read func() ([]byte, error)
}

func envFileAt(path string) envFile {
	return envFile{path, func() ([]byte, error) { return textfile.Read(path) }}
}

func (f envFile) variables() ([]envfile.Variable, error) {
	content, err := f.read()
	if err != nil {
		return nil, fmt.Errorf("cannot load %s: %w", f.name, err)
	}
	return envfile.Parse(f.name, content)
}

func (s *startup) load(f envFile) error {
	variables, err := f.variables()
	s.export(variables, f.name)
	return err
}
