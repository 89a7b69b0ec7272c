package entrypoint

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"initbox/internal/exit"
	"initbox/internal/expand"
	"initbox/internal/program"
	"initbox/internal/self"
)

// planProgram settles what the workload is, and whether the set-up is for it. It comes after the
// env files, which may set PATH.
func planProgram(s *startup, value string) ([]action, error) {
	if value != "" {
		main, err := expand.Words(value, s.Expand)
		if err != nil {
			return nil, asBadValue(err)
		}
		s.chooseProgram(main)
	}
	if s.otherProgram {
		s.tell("skip the waits, hooks, directories, templates and commands, since %s is not the main program", s.args[0])
	} else {
		s.keepSetUpToOurselves()
	}
	return nil, nil
}

func (s *startup) chooseProgram(main []string) {
	if len(s.args) == 0 {
		s.args = main
		return
	}
	switch first, name := s.asFarAsKnown(s.args[0]), s.asFarAsKnown(main[0]); {
	case first == name: // Even if a hook has yet to install it.
	case strings.HasPrefix(first, "-") || !s.namesProgram(first):
		s.args = slices.Concat(main, s.args)
	case filepath.Base(first) == filepath.Base(name):
	case s.isInitbox(first) && (filepath.Base(first) != "initbox" || slices.Index(s.args, "entrypoint") == 1):
		// A chart has named the entrypoint again. That one will choose, but no longer as root.
	default:
		s.otherProgram = true
	}
}

// asFarAsKnown expands a word, unless that has to wait for a hook.
func (s *startup) asFarAsKnown(word string) string {
	if t, err := s.expander().term(word); err == nil {
		return t.text
	}
	return word
}

func (s *startup) namesProgram(name string) bool {
	path, err := program.Find(name, s.env.Env())
	return err == nil && program.Executable(path)
}

func (s *startup) isInitbox(name string) bool {
	path, err := program.Find(name, s.env.Env())
	return err == nil && program.Same(path, self.Executable)
}

// checkProgram reports a program that is missing. What else a dry run finds wrong with one is only
// likely: the kernel may know how to run it.
func (s *startup) checkProgram(name term) (err error) {
	switch {
	case slices.Contains(s.foreseen.files, filepath.Base(name.text)):
	case s.dry:
		err = program.Check(name.text, s.env.Env())
	default:
		_, err = program.Find(name.text, s.env.Env())
	}
	if err != nil && name.hidden() {
		err = exit.With(exit.For(err), fmt.Errorf("cannot run %s: what it expands to is not found, or is no program; check its variables", name))
	}
	return err
}

// parseCommand reads 'PROGRAM ARGUMENT...'.
func parseCommand(x expander, value string) ([]term, error) {
	words, err := expand.Words(value, x.on)
	if err != nil {
		return nil, err
	}
	if len(words) == 0 || words[0] == "" {
		return nil, errors.New("it names no program; write one with its arguments, such as 'app migrate'")
	}
	return x.terms(words...)
}

func texts(terms []term) (texts []string) {
	for _, t := range terms {
		texts = append(texts, t.text)
	}
	return texts
}
