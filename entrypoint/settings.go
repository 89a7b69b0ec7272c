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

// This file deals with initbox's own variables in the environment that it passes on: those that
// arrive during the start, and those that an initbox further down would obey a second time.

// lateUser is the user that an env file or a hook has named.
type lateUser struct {
	user, ifRoot string
	// over says that the user's step has been taken.
	over bool
}

// export sets a variable that source has assigned.
func (s *startup) export(v envfile.Variable, source string) {
	if strings.HasPrefix(v.Name, "INITBOX_") && v.Value != s.env.Get(v.Name) {
		s.takeLateSetting(v, source)
	}
	s.env.Set(v.Name, v.Value)
	s.identity = nil // The variable may name the user, as INITBOX_USER or in a ${}.
}

// takeLateSetting obeys a user, since the workload would otherwise run as root. All other settings
// were read before the first step.
func (s *startup) takeLateSetting(v envfile.Variable, source string) {
	userIsOpen := s.User == "" && s.UserIfRoot == "" && !s.lateUser.over
	switch value := strings.TrimSpace(v.Value); {
	case v.Name == variableOf("user") && userIsOpen:
		s.lateUser.user = value
	case v.Name == variableOf("user-if-root") && userIsOpen:
		s.lateUser.ifRoot = value
	case v.Name == variableOf("user") && value == s.User && !s.lateUser.over,
		v.Name == environ.DoneVariable, v.Name == environ.ExportsVariable, strings.HasPrefix(v.Name, "INITBOX_WRAP_"):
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

// firstTime reports whether path is still to be dealt with, and records that it now is.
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

// keepSetUpToOurselves withdraws the variables of the steps that we are about to take. A command
// that called the entrypoint would otherwise run itself for ever.
func (s *startup) keepSetUpToOurselves() {
	once := []string{variableOf("expand")}
	for _, step := range s.steps() {
		if step.forMain && step.flag != "hooks" { // firstTime keeps each hook from running twice.
			once = append(once, variableOf(step.flag))
		}
	}
	for _, name := range s.Variables {
		// Without --expand, another would take a ${} for text.
		if slices.Contains(once, name) || s.expander().applies(s.env.Get(name)) {
			s.env.Unset(name)
		}
	}
}

// keepWatchToOurselves handles a chart whose args name initbox again after the image's ENTRYPOINT.
// Both would read the same variables, and these must not take effect twice.
func (s *startup) keepWatchToOurselves() {
	for _, name := range []string{"INITBOX_WATCH", "INITBOX_STOP_DELAY", "INITBOX_REWRITE", "INITBOX_MAX_AGE"} {
		s.env.Unset(name)
	}
}
