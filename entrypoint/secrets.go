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

// A pointer is a variable that holds the path of a secret's file. Its name ends in one of these suffixes.
const fileSuffix, doubleSuffix = "_FILE", "__FILE"

// secretPattern is a value of --secret. A plain NAME has the prefix NAME, and the ending _FILE.
type secretPattern struct {
	prefix, ending string
	hasWildcard    bool
}

func readSecretPattern(text string) (p secretPattern, err error) {
	p.prefix, p.ending, p.hasWildcard = strings.Cut(text, "*")
	namesKind := strings.HasSuffix(p.ending, fileSuffix) && p.ending != fileSuffix
	switch {
	case p.hasWildcard && !namesKind:
		err = errors.New("that would also take SSL_CERT_FILE, APP_LOG_FILE and their like for secrets; " +
			"name each secret, or give the pattern an ending, as in 'APP_*__FILE' or 'APP_*_PASSWORD_FILE'")
	case !envfile.ValidName(p.prefix + p.ending):
		err = errors.New("use the name of a variable, such as DB_PASSWORD, or a pattern, such as 'GF_*__FILE'")
	case p.hasWildcard:
	case strings.HasSuffix(text, fileSuffix):
		err = errors.New("give the name of the variable to set, which is without " + fileSuffix)
	default:
		p.ending = fileSuffix
	}
	return p, err
}

// secretOf returns the variable that a pointer is for, if the pattern matches that pointer.
func (p secretPattern) secretOf(pointer string) (name string, matches bool) {
	suffix := fileSuffix
	if strings.HasSuffix(p.ending, doubleSuffix) {
		suffix = doubleSuffix
	}
	name = strings.TrimSuffix(pointer, suffix)
	if !p.hasWildcard {
		return name, pointer == p.prefix+p.ending
	}
	return name, name != "" && strings.HasPrefix(name, p.prefix) && strings.HasSuffix(pointer, p.ending)
}

func (s *startup) secretStep(written string) (step, error) {
	pattern, err := parseValue(written, readSecretPattern)
	var p secretPattern
	return step{
		do: func() (err error) {
			p, err = pattern.forRoot(s)
			if err != nil {
				return err
			}
			s.secretPatterns = append(s.secretPatterns, p)
			return s.loadSecrets(p, written)
		},
		check: func() error { return s.checkNearMisses(p) },
	}, err
}

func (s *startup) loadSecrets(p secretPattern, written string) error {
	var problems *multierror.Error
	found := false
	for _, entry := range s.env.Env() {
		variable, value, _ := strings.Cut(entry, "=")
		if name, matches := p.secretOf(variable); matches && value != "" {
			found = true
			problems = multierror.Append(problems, s.loadSecret(name, variable))
		} else if p.standsFor(variable) { // A user of the image may pass the value itself.
			s.secrets = append(s.secrets, value)
		}
	}
	if !found {
		s.tell("set no secret for %s, since no variable names a file for it", written)
	}
	return problems.ErrorOrNil()
}

// standsFor reports whether the pattern names a variable as a secret. An ending of __FILE says nothing of the name.
func (p secretPattern) standsFor(variable string) bool {
	_, matches := p.secretOf(variable + fileSuffix)
	return matches
}

// checkNearMisses finds a pointer that was meant for this pattern, and that no pattern has taken.
func (s *startup) checkNearMisses(p secretPattern) error {
	if upper := strings.ToUpper(p.prefix); !p.hasWildcard && upper != p.prefix && s.env.Get(upper+fileSuffix) != "" {
		return badValue{fmt.Errorf("it does not take %s%s, which is set; write %[1]s", upper, fileSuffix)}
	}
	for _, entry := range s.env.Env() {
		pointer, file, _ := strings.Cut(entry, "=")
		if name, isDouble := strings.CutSuffix(pointer, doubleSuffix); isDouble && file != "" && p.standsFor(name) {
			return badValue{fmt.Errorf("it does not take %s, which is set; set %s%s, with one underscore, or add the pattern '%[2]s*_%[3]s'", pointer, name, fileSuffix)}
		}
	}
	return nil
}

func (s *startup) loadSecret(name, pointer string) error {
	if s.env.Get(name) != "" {
		return fmt.Errorf("cannot set %s: both it and %s are set; unset one of them", name, pointer)
	}
	file := s.env.Get(pointer)
	// A message shows only an absolute path, since people do put the secret itself where its path belongs.
	shown := "the file that " + pointer + " names"
	if filepath.IsAbs(file) {
		shown = file + " (" + pointer + ")"
	}
	s.tell("set %s from %s", name, shown)
	before, isUsersChoice := s.setByUser[pointer]
	if before.value != "" {
		return fmt.Errorf("cannot set %s: %s replaces the container's %s, and the workload's user can write that file; remove one of the two", name, before.file, pointer)
	}
	// Whoever owns the file chooses only a value, which root's hooks may have. Whoever sets the pointer chooses the variable.
	content, _, err := s.read(file, isUsersChoice)
	secret := strings.TrimRight(textfile.Decode(content), "\r\n")
	if err == nil && secret == "" {
		err = fmt.Errorf("it is empty; put the secret in that file, or unset %s", pointer)
	}
	if err == nil {
		err = s.set(name, secret, origin{name: shown, isUsers: isUsersChoice})
	}
	if err != nil {
		return fmt.Errorf("cannot set %s from %s: %w", name, shown, err)
	}
	s.secrets = append(s.secrets, secret)
	s.env.Unset(pointer)
	return nil
}
