package entrypoint

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-multierror"

	"initbox/entrypoint/internal/envfile"
	"initbox/entrypoint/internal/textfile"
)

const fileSuffix = "_FILE"

func parseSecret(x expander, value string) (term, error) {
	name, err := x.term(value)
	switch {
	case err != nil:
	case name.text == "*":
		err = errors.New("that would take SSL_CERT_FILE and its like for secrets; give a prefix, such as 'DB_*'")
	case !envfile.ValidName(strings.TrimSuffix(name.text, "*")):
		err = errors.New("use the name of a variable, such as DB_PASSWORD, or a prefix, such as 'DB_*'")
	}
	return name, err
}

func planSecret(s *startup, value string) ([]action, error) {
	return nil, with(s, parseSecret, value, func(name term) error {
		if prefix, isPattern := strings.CutSuffix(name.text, "*"); isPattern {
			return s.loadSecrets(prefix, name)
		}
		// One image is to serve those who pass the value itself, and those who need none.
		if s.env.Get(name.text+fileSuffix) == "" {
			s.tell("leave %s as it is, since %[1]s%s is not set", name, fileSuffix)
			return nil
		}
		return s.loadSecret(name.text, name.text+fileSuffix)
	})()
}

func (s *startup) loadSecrets(prefix string, pattern term) error {
	var problems *multierror.Error
	found := false
	for _, entry := range s.env.Env() {
		pointer, path, _ := strings.Cut(entry, "=")
		name, points := strings.CutSuffix(pointer, fileSuffix)
		name = strings.TrimSuffix(name, "_") // Grafana writes NAME__FILE.
		if points && path != "" && strings.HasPrefix(name, prefix) && pointer != variableOf("env-file") {
			problems, found = multierror.Append(problems, s.loadSecret(name, pointer)), true
		}
	}
	if !found {
		s.tell("set no secret for %s, since no such variable ends in %s", pattern, fileSuffix)
	}
	return problems.ErrorOrNil()
}

func (s *startup) loadSecret(name, pointer string) error {
	if s.env.Get(name) != "" {
		return fmt.Errorf("cannot set %s: both it and %s are set; unset one of them", name, pointer)
	}
	path := s.env.Get(pointer)
	content, err := textfile.Read(path)
	secret := envfile.Variable{Name: name, Value: strings.TrimRight(string(content), "\r\n")}
	if err == nil {
		err = secret.Check()
	}
	// People do put the secret itself where its path belongs.
	source := "the file that " + pointer + " names"
	if filepath.IsAbs(path) {
		source = path + " (" + pointer + ")"
	}
	s.tell("set %s from %s", name, source)
	if err != nil {
		return fmt.Errorf("cannot set %s from %s: %w", name, source, err)
	}
	s.export([]envfile.Variable{secret}, source)
	s.env.Unset(pointer)
	return nil
}
