package entrypoint

import (
	"path/filepath"
	"slices"
	"strings"

	"initbox/entrypoint/internal/envfile"
	"initbox/internal/environ"
	"initbox/internal/log"
	"initbox/internal/text"
)

// This file deals with INITBOX_ variables in the workload's environment. An env file or a hook may set
// them during the start, and an initbox further down would obey them a second time.

// lateUser is the user that an env file or a hook has named.
type lateUser struct {
	user, ifRoot string
	// tooLate says that the change of user has been made.
	tooLate bool
}

// export sets a variable for the workload. source is the env file, secret or hook that it comes from.
func (s *startup) export(v envfile.Variable, source string) {
	if strings.HasPrefix(v.Name, "INITBOX_") && v.Value != s.env.Get(v.Name) {
		s.takeLateSetting(v, source)
	}
	s.env.Set(v.Name, v.Value)
	s.identity = nil // The variable may name the user, as INITBOX_USER or in a ${}.
}

// takeLateSetting deals with an INITBOX_ variable that is set during the start. It obeys a variable that
// names the user, since the workload would otherwise run as root. It warns of the other settings, which
// were read before the first step.
func (s *startup) takeLateSetting(v envfile.Variable, source string) {
	userIsOpen := s.User == "" && s.UserIfRoot == "" && !s.lateUser.tooLate
	value := strings.TrimSpace(v.Value)
	switch {
	case v.Name == variableOf("user") && userIsOpen:
		s.lateUser.user = value
	case v.Name == variableOf("user-if-root") && userIsOpen:
		s.lateUser.ifRoot = value
	case v.Name == variableOf("user") && value == s.User && !s.lateUser.tooLate:
		// This repeats the user that is set already.
	case v.Name == environ.DoneVariable, v.Name == environ.ExportsVariable, strings.HasPrefix(v.Name, "INITBOX_WRAP_"):
		// These variables are no settings of the entrypoint.
	default:
		for _, meant := range []string{variableOf("user"), variableOf("user-if-root")} {
			if v.Name != meant && text.IsOneSlipFrom(v.Name, meant) {
				log.Warnf("unknown variable %s from %s has no effect; did you mean %s?", v.Name, source, meant)
				return
			}
		}
		log.Warnf("%s from %s comes too late to change this start; set it in the image or for the container, or use its flag", v.Name, source)
	}
}

// firstTime reports whether an env file or a path of hooks is not yet listed in INITBOX_DONE, and lists it there.
func (s *startup) firstTime(path string) bool {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if path == "/dev/stdin" || strings.HasPrefix(path, "/dev/fd/") {
		return true // The same name is another file in another process.
	}
	done := s.env.Get(environ.DoneVariable)
	if strings.Contains(":"+done+":", ":"+path+":") {
		s.tell("skip %s, which %s lists as done", path, environ.DoneVariable)
		return false
	}
	s.env.Set(environ.DoneVariable, strings.TrimPrefix(done+":"+path, ":"))
	return true
}

// unsetStepVariables unsets the variables of the steps that we are about to take. A command
// that called the entrypoint would otherwise run itself for ever.
func (s *startup) unsetStepVariables() {
	once := []string{variableOf("expand")}
	for _, step := range s.steps() {
		if step.forMain && step.flag != "hooks" { // firstTime keeps each hook from running twice.
			once = append(once, variableOf(step.flag))
		}
	}
	for _, name := range s.Variables {
		// An initbox further down does not get --expand, so it would take a ${} in a variable for text.
		if slices.Contains(once, name) || s.expander().applies(s.env.Get(name)) {
			s.env.Unset(name)
		}
	}
}
