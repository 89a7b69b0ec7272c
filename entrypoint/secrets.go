package entrypoint

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"initbox/entrypoint/internal/envfile"
	"initbox/entrypoint/internal/textfile"
	"initbox/internal/log"
)

// A pointer is a variable that holds the path of a secret's file. Its name ends in one of these suffixes.
const fileSuffix, doubleSuffix = "_FILE", "__FILE"

// secretPattern is a value of --secret: a name, or a prefix and an ending with a * between them.
type secretPattern struct {
	term
	prefix, ending string
	hasWildcard    bool
}

func parseSecret(x expander, value string) (p secretPattern, err error) {
	p.term, err = x.term(value)
	p.prefix, p.ending, p.hasWildcard = strings.Cut(p.text, "*")
	switch {
	case err != nil:
	case p.text == "*", p.text == "*"+fileSuffix:
		err = errors.New("that would take SSL_CERT_FILE and its like for secrets; give a prefix, such as 'DB_*'")
	case !envfile.ValidName(p.prefix + p.ending), p.ending != "" && !strings.HasSuffix(p.ending, fileSuffix):
		err = errors.New("use the name of a variable, such as DB_PASSWORD, or a pattern, such as 'DB_*' or 'GF_*__FILE'")
	}
	return p, err
}

// secretOf returns the variable that a pointer is for, if the pattern matches that pointer.
func (p secretPattern) secretOf(pointer string) (name string, matches bool) {
	name, isDouble := strings.CutSuffix(pointer, doubleSuffix)
	if !isDouble {
		name = strings.TrimSuffix(pointer, fileSuffix)
	}
	isPointer := name != pointer && name != "" && pointer != variableOf("env-file")
	sameUnderscores := isDouble == strings.HasSuffix(p.ending, doubleSuffix)
	endingFits := p.ending == "" || (strings.HasSuffix(pointer, p.ending) && sameUnderscores)
	return name, isPointer && strings.HasPrefix(name, p.prefix) && endingFits
}

// looksLikeSetting reports whether the wildcard has matched a name such as APP_LOG_FILE, where the
// program most likely wants the path itself. No program spells such a setting with two underscores.
func (p secretPattern) looksLikeSetting(pointer string) bool {
	fileWords := []string{"CA", "CERT", "CERTIFICATE", "CONF", "CONFIG", "CRT", "LOCK", "LOG", "PID", "SSL", "TLS"}
	secretWords := []string{"PASS", "PASSPHRASE", "PASSWORD", "SECRET", "TOKEN"}
	has := func(name string, wanted []string) bool {
		return slices.ContainsFunc(strings.Split(name, "_"), func(word string) bool { return slices.Contains(wanted, word) })
	}
	if strings.HasSuffix(pointer, doubleSuffix) || has(pointer, secretWords) {
		return false
	}
	matched := strings.TrimSuffix(strings.TrimPrefix(pointer, p.prefix), p.ending)
	isGrafanas := p.ending == "" && strings.HasPrefix(pointer, "GF_") // Grafana gives every secret two underscores.
	return isGrafanas || has(matched, fileWords)
}

func planSecret(s *startup, value string) ([]action, error) {
	return nil, withParsed(s, parseSecret, value, func(p secretPattern) error {
		if p.hasWildcard {
			return s.loadSecrets(p)
		}
		// An unset pointer is no error: a user of the image may pass the value itself, or need no secret.
		if s.env.Get(p.text+fileSuffix) == "" {
			s.tell("leave %s as it is, since %[1]s%s is not set", p.term, fileSuffix)
			return nil
		}
		return s.loadSecret(p.text, p.text+fileSuffix)
	})()
}

func (s *startup) loadSecrets(p secretPattern) error {
	var problems *multierror.Error
	found := false
	for _, entry := range s.env.Env() {
		pointer, path, _ := strings.Cut(entry, "=")
		name, matches := p.secretOf(pointer)
		if !matches || path == "" {
			continue
		}
		if p.looksLikeSetting(pointer) {
			log.Warnf("%s %s takes %s for the file of a secret, and unsets it; if the program wants that path, "+
				"name each secret, or end the pattern in %s or in _PASSWORD%s", s.setting("secret"), p.term, pointer, doubleSuffix, fileSuffix)
		}
		found = true
		problems = multierror.Append(problems, s.loadSecret(name, pointer))
	}
	if !found {
		s.tell("set no secret for %s, since no such variable ends in %s", p.term, fileSuffix)
	}
	return problems.ErrorOrNil()
}

func (s *startup) loadSecret(name, pointer string) error {
	if s.env.Get(name) != "" {
		return fmt.Errorf("cannot set %s: both it and %s are set; unset one of them", name, pointer)
	}
	path := s.env.Get(pointer)
	secret, err := readSecret(name, path)
	// A message shows only an absolute path, since people do put the secret itself where its path belongs.
	source := "the file that " + pointer + " names"
	if filepath.IsAbs(path) {
		source = path + " (" + pointer + ")"
	}
	s.tell("set %s from %s", name, source)
	switch {
	case err != nil:
		return fmt.Errorf("cannot set %s from %s: %w", name, source, err)
	case secret.Value == "":
		log.Warnf("%s is set to nothing, since %s is empty; put the secret in that file, or unset %s", name, source, pointer)
	case strings.HasPrefix(secret.Value, "\ufeff"):
		log.Warnf("%s begins with the byte-order mark of %s; save that file without one", name, source)
	}
	s.export(secret, source)
	s.env.Unset(pointer)
	return nil
}

// readSecret drops trailing line ends, but decodes nothing: the server that checks the secret may read
// the same bytes from the same file.
func readSecret(name, path string) (envfile.Variable, error) {
	content, err := textfile.Read(path)
	secret := envfile.Variable{Name: name, Value: strings.TrimRight(string(content), "\r\n")}
	if err != nil {
		return secret, err
	}
	err = secret.Check()
	if err != nil && textfile.IsUTF16(content) {
		err = errors.New("it is in UTF-16, as Windows PowerShell writes; save it as UTF-8")
	}
	return secret, err
}
