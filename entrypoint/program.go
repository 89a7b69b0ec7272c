package entrypoint

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"initbox/internal/exit"
	"initbox/internal/expand"
	"initbox/internal/log"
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
		s.tell("skip the waits, removals, hooks, directories, templates and commands, since %s is not the main program", s.args[0])
	} else {
		s.unsetStepVariables()
	}
	return nil, nil
}

// chooseProgram compares the workload's arguments with the main program. It puts the main program in front
// of arguments that name no program, and otherwise records which kind of program they name.
func (s *startup) chooseProgram(main []string) {
	if len(s.args) == 0 {
		s.args = main
		return
	}
	first := s.expandIfPossible(s.args[0])
	name := s.expandIfPossible(main[0])
	switch {
	case first == name: // This is the main program, even if a hook has yet to install it.
	case strings.HasPrefix(first, "-") || !s.namesProgram(first):
		s.args = slices.Concat(main, s.args)
	case filepath.Base(first) == filepath.Base(name): // This is the main program by another path.
	case s.workloadIsEntrypoint():
		s.innerEntrypoint = true
	default:
		s.otherProgram = true
		if s.ProgramArgs != "" && s.isNamedInArguments(name) {
			log.Warnf("if %s starts %s, that gets neither the set-up nor %s; start %[2]s directly, or give it those words yourself",
				s.args[0], main[0], s.setting("program-args"))
		}
	}
}

// isNamedInArguments reports whether the workload's arguments mention the program name, as in sh -c 'exec app'.
// A name after the word "entrypoint" does not count, since that entrypoint will deal with the program.
func (s *startup) isNamedInArguments(name string) bool {
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\n;&|()\"'", r) }
	for word := range strings.FieldsFuncSeq(strings.Join(s.args[1:], " "), isSeparator) {
		if word == "entrypoint" {
			return false
		}
		if filepath.Base(word) == filepath.Base(name) && s.namesProgram(word) {
			return true
		}
	}
	return false
}

// workloadIsEntrypoint reports whether the workload is initbox's entrypoint again, as when a chart's args
// repeat the image's ENTRYPOINT.
func (s *startup) workloadIsEntrypoint() bool {
	first := s.expandIfPossible(s.args[0])
	hasOtherName := filepath.Base(first) != "initbox" // Such as docker-entrypoint.sh.
	return s.isInitbox(first) && (hasOtherName || slices.Index(s.args, "entrypoint") == 1)
}

// planProgramArgs puts the words of --program-args after the name of the main program. Without
// --program, any workload is the main program.
func planProgramArgs(s *startup, value string) ([]action, error) {
	words, err := expand.Words(value, s.Expand)
	if err != nil || len(s.args) == 0 {
		return nil, asBadValue(err)
	}
	if s.Program == "" {
		s.innerEntrypoint = s.workloadIsEntrypoint()
	}
	// A user may have typed the very same words, and a program such as redis refuses a second config file.
	given := s.args[1:]
	typedAlready := len(given) >= len(words) && slices.EqualFunc(given[:len(words)], words, func(a, b string) bool {
		return s.expandIfPossible(a) == s.expandIfPossible(b)
	})
	if !s.innerEntrypoint && !typedAlready {
		s.args = slices.Concat(s.args[:1], words, given)
	}
	return nil, nil
}

// leaveProgramToInner gives an inner entrypoint the main program and its words, with each ${} expanded.
func (s *startup) leaveProgramToInner() error {
	if s.ProgramArgs != "" {
		if err := s.passOnWords("program-args", s.ProgramArgs); err != nil {
			return err
		}
	}
	// INITBOX_PROGRAM is always passed on. The flag --program is passed on only beside --program-args,
	// whose words the inner entrypoint would otherwise give to any program.
	hasBoth := s.ProgramArgs != "" && s.Program != ""
	if hasBoth || slices.Contains(s.Variables, variableOf("program")) {
		_ = s.passOnWords("program", s.Program) // The inner entrypoint may not need a main program.
	}
	return nil
}

// passOnWords sets the variable of a flag to value, with each ${} expanded.
func (s *startup) passOnWords(flag, value string) error {
	words, err := parseWords(s.expander(), value)
	if err != nil {
		return s.blame(flag, value, asBadValue(err))
	}
	if s.expander().applies(value) {
		var quoted []string
		for _, word := range words {
			quoted = append(quoted, expand.Quote(word.text))
		}
		value = strings.Join(quoted, " ")
	}
	s.env.Set(variableOf(flag), value)
	return nil
}

// expandIfPossible expands a word. It returns the word unchanged if that fails, as when a hook has yet to set a variable.
func (s *startup) expandIfPossible(word string) string {
	if t, err := s.expander().term(word); err == nil {
		return t.text
	}
	return word
}

func (s *startup) namesProgram(name string) bool {
	path, err := program.Find(name, s.env.Env())
	return err == nil && program.Executable(path)
}

// isInitbox reports whether name is our own binary, and that is the initbox command. The binary of
// a program that imports this package is a workload like any other.
func (s *startup) isInitbox(name string) bool {
	path, err := program.Find(name, s.env.Env())
	return err == nil && program.Same(path, self.Executable) && self.IsCommand()
}

// checkProgram reports a program that is missing. Only a dry run also reports a program that looks
// unable to run, since the kernel may know how to run it after all.
func (s *startup) checkProgram(name term) (err error) {
	switch {
	case slices.Contains(s.planned.files, filepath.Base(name.text)): // A template may write the program.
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
	words, err := parseWords(x, value)
	if err == nil && (len(words) == 0 || words[0].written == "") {
		return nil, errors.New("it names no program; write one with its arguments, such as 'app migrate'")
	}
	return words, err
}

// parseWords reads 'ARGUMENT...'.
func parseWords(x expander, value string) ([]term, error) {
	words, err := expand.Words(value, x.on)
	if err != nil {
		return nil, err
	}
	return x.terms(words...)
}

func texts(terms []term) (texts []string) {
	for _, t := range terms {
		texts = append(texts, t.text)
	}
	return texts
}
