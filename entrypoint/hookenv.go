package entrypoint

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"initbox/entrypoint/internal/textfile"
	"initbox/internal/environ"
	"initbox/internal/log"
	"initbox/internal/syntax"
)

// This file makes the environment of root's hooks. They get nothing that the workload's user could choose.

const adviceOnUsersFile = "the workload's user can write that file, so mount it read-only, or load it after the hooks by giving it to --hooks last"

// searchPath is a variable such as PATH, as the workload has it and as a hook gets it.
type searchPath struct{ whole, roots string }

// checkMissedVariables refuses a hook that would miss one of the user's variables. For any other hook, it
// says once that hooks do not get those variables.
func (s *startup) checkMissedVariables(h hook) error {
	if len(s.setByUser) == 0 {
		return nil
	}
	for _, name := range namesIn(h) {
		if before, isUsers := s.setByUser[name]; isUsers && before.value == "" {
			return fmt.Errorf("cannot run %s as root: it uses %s, whose value from %s hooks do not get; %s", h.name, name, before.file, adviceOnUsersFile)
		}
	}
	if !s.hasToldOfUsersFile {
		s.hasToldOfUsersFile = true
		first := slices.Min(slices.Collect(maps.Keys(s.setByUser)))
		log.Warnf("hooks do not get the variables of %s, such as %s; %s", s.setByUser[first].file, first, adviceOnUsersFile)
	}
	return nil
}

// envForHook returns the environment without the user's variables, and without the user's directories in the
// search paths, such as /app/node_modules/.bin.
func (s *startup) envForHook(h hook) *environ.Table {
	env := s.rootsEnv()
	s.shortened = map[string]searchPath{}
	for name, ifEmpty := range map[string]string{"PATH": "/usr/bin:/bin", "LD_LIBRARY_PATH": "/usr/lib"} { // An empty list means the working directory.
		whole := env.Get(name)
		if whole == "" || s.foreseeingGuard().User == nil {
			continue
		}
		kept := slices.DeleteFunc(strings.Split(whole, ":"), func(dir string) bool { return s.exposure(dir) != "" })
		if roots := cmp.Or(strings.Join(kept, ":"), ifEmpty); roots != whole {
			log.Infof("%s gets a %s without the directories that the workload's user can write", h.name, name)
			env.Set(name, roots)
			s.shortened[name] = searchPath{whole, roots}
		}
	}
	return env
}

// withUsersDirectories puts back what a hook did not get, when the hook has added to a search path.
func (s *startup) withUsersDirectories(name, value string) string {
	if list, isShortened := s.shortened[name]; isShortened {
		return strings.Replace(value, list.roots, list.whole, 1)
	}
	return value
}

// namesIn returns the words of a script that could be names of variables. Of a binary it returns none.
func namesIn(h hook) []string {
	file, err := os.Open(h.file)
	if err != nil {
		return nil
	}
	defer file.Close()
	script, _ := textfile.Read(file) // A file that is too large is no script.
	if strings.Contains(script, "\x00") {
		return nil
	}
	return strings.FieldsFunc(script, func(r rune) bool { return syntax.LeadingName("_"+string(r)) == "_" })
}

// checkWaitReveals refuses a target into which the user's file has copied a variable that a hook may yet unset.
func (s *startup) checkWaitReveals(target syntax.Text) error {
	users := s.usersVariableIn(target)
	if users == "" {
		return nil
	}
	expanded, _ := target.Expand(s.env.Lookup) // The caller reports the error.
	roots := s.rootsEnv()
	for _, h := range s.hooks {
		if h.kind != source {
			continue
		}
		names := namesIn(h)
		for name, file := range s.copiedByUser {
			value := roots.Get(name)
			if value != "" && strings.Contains(expanded, value) && slices.Contains(names, name) && slices.Contains(names, "unset") {
				return badValue{fmt.Errorf("%s puts %s into it, which %s may unset; mount that file read-only, or set %s for the container", file, name, h.name, users)}
			}
		}
	}
	return nil
}
