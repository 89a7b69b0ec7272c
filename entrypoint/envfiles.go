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
	return nil, s.loadEnvFile(path, path)
}

// loadEnvFile sets the variables in the file at path, which messages call name.
func (s *startup) loadEnvFile(path, name string) error {
	variables, err := readEnvFile(path, name)
	s.export(variables, name)
	return err
}

func readEnvFile(path, name string) ([]envfile.Variable, error) {
	content, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("cannot load %s: %w", name, err)
	}
	return envfile.Parse(name, content)
}
