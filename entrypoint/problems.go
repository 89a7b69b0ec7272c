package entrypoint

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"initbox/internal/text"
)

// report notes the problems in err, each once, to be told together.
func (s *startup) report(flag, value string, err error) {
	for _, problem := range each(s.blame(flag, value, err)) {
		if !slices.ContainsFunc(s.problems.WrappedErrors(), func(known error) bool { return known.Error() == problem.Error() }) {
			s.problems = multierror.Append(s.problems, problem)
		}
	}
}

func each(err error) []error {
	if err == nil {
		return nil
	}
	return multierror.Append(nil, err).Errors
}

// reword replaces each problem in err.
func reword(err error, by func(error) error) error {
	problems := each(err)
	for i, problem := range problems {
		problems[i] = by(problem)
	}
	if len(problems) == 1 {
		return problems[0]
	}
	return multierror.Append(nil, problems...).ErrorOrNil()
}

// badValue is what is wrong with a value itself, and not with doing what it says.
type badValue struct{ error }

func asBadValue(err error) error {
	return reword(err, func(problem error) error { return badValue{problem} })
}

// blamed is an error that names the setting which led to it.
type blamed struct {
	message string
	cause   error
}

func (b blamed) Error() string { return b.message }
func (b blamed) Unwrap() error { return b.cause }

// blame makes each problem in err name the flag, or the variable if that is what the user set.
func (o Options) blame(flag, value string, err error) error {
	return reword(err, func(problem error) error {
		if _, already := errors.AsType[blamed](problem); already || flag == "" {
			return problem
		}
		return blamed{o.withOrigin(flag, value, problem), problem}
	})
}

func (o Options) withOrigin(flag, value string, problem error) string {
	origin := o.origin(flag)
	if _, bad := errors.AsType[badValue](problem); bad {
		if flag != "ulimit" && flag != "umask" { // Their = assigns no variable.
			value = text.WithoutSecret(value)
		}
		return fmt.Sprintf("bad value %q for %s: %v", value, origin, problem)
	}
	message := problem.Error()
	if advice, found := strings.CutSuffix(message, "--hook-timeout"); found {
		message = advice + o.origin("hook-timeout")
	}
	if strings.HasSuffix(message, " "+origin) || flag == "hooks" && len(o.Hooks) == 0 {
		return message
	}
	return message + " (" + origin + ")"
}

// origin returns how the user gave a setting.
func (o Options) origin(flag string) string {
	if variable := variableOf(flag); slices.Contains(o.Variables, variable) {
		return variable
	}
	return "--" + flag
}

func variableOf(flag string) string {
	return "INITBOX_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// locate words an error at some place on the way to a path, or below it. It names that place only
// if no part of the path came from a variable.
func locate(err error, path term) error {
	at, located := errors.AsType[*fs.PathError](err)
	if !located || path.hidden() || at.Path == path.text {
		return text.Cause(err)
	}
	return fmt.Errorf("%s: %w", at.Path, at.Err)
}
