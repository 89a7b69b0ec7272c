package entrypoint

import (
	"fmt"
	"path/filepath"
	"strings"

	"initbox/internal/envfile"
	"initbox/internal/smallfile"
)

// doneVariable lists the env files and hooks that an entrypoint above this one has dealt with.
const doneVariable = "INITBOX_DONE"

// firstTime reports whether path is still to be dealt with, and records that it now is.
func (s *startup) firstTime(path string, tell func(string, ...any)) bool {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if path == "/dev/stdin" || strings.HasPrefix(path, "/dev/fd/") {
		return true // The same name is another file in another process.
	}
	done := s.env.Get(doneVariable)
	if strings.Contains(":"+done+":", ":"+path+":") {
		tell("skip %s, which %s lists as done", path, doneVariable)
		return false
	}
	s.env.Set(doneVariable, strings.TrimPrefix(done+":"+path, ":"))
	return true
}

// readEnvFile parses the file at path, which errors call name.
func readEnvFile(path, name string) ([]envfile.Variable, error) {
	content, err := smallfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("cannot load %s: %w", name, err)
	}
	return envfile.Parse(name, content)
}

func (s *startup) loadEnvFile(path string) error { return s.export(readEnvFile(path, path)) }

func (s *startup) export(variables []envfile.Variable, err error) error {
	for _, v := range variables {
		s.env.Set(v.Name, v.Value)
	}
	return err
}

// loadSecret does nothing when NAME_FILE is not set, so that one image serves those who pass the
// value itself, and those who need none.
func (s *startup) loadSecret(name string, tell func(string, ...any)) error {
	pointer := name + "_FILE"
	path := s.env.Get(pointer)
	if path == "" {
		tell("leave %s as it is, since %s is not set", name, pointer)
		return nil
	}
	if s.env.Get(name) != "" {
		return fmt.Errorf("cannot set %s: both it and %s are set; unset one of them", name, pointer)
	}
	content, err := smallfile.Read(path)
	secret := envfile.Variable{Name: name, Value: strings.TrimRight(string(content), "\r\n")}
	if err == nil {
		err = secret.Check()
	}
	// People do put the secret itself where its path belongs.
	source := "the file that " + pointer + " names"
	if filepath.IsAbs(path) {
		source = path + " (" + pointer + ")"
	}
	tell("set %s from %s", name, source)
	if err != nil {
		return fmt.Errorf("cannot set %s from %s: %w", name, source, err)
	}
	s.env.Set(name, secret.Value)
	s.env.Unset(pointer)
	return nil
}
