package entrypoint

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"initbox/internal/syntax"
	"initbox/internal/text"
)

// A problem is an error of the start, with the setting that led to it.
type problem struct {
	cause error
	// setting is the flag or the variable that the user gave, or "" if the message is to name none.
	setting string
	// value is the setting's value, without any password. It is shown if the cause is a badValue.
	value string
}

func (p problem) Error() string {
	if _, malformed := errors.AsType[badValue](p.cause); malformed {
		return fmt.Sprintf("bad value %q for %s: %v", p.value, p.setting, p.cause)
	}
	if p.setting == "" {
		return p.cause.Error()
	}
	return fmt.Sprintf("%v (%s)", p.cause, p.setting)
}

func (p problem) Unwrap() error { return p.cause }

// badValue marks an error in the form of a value, as opposed to a failure to do what the value asks.
type badValue struct{ error }

func asBadValue(err error) error {
	return wrapEach(err, func(cause error) error { return badValue{cause} })
}

// blame turns each error in err into a problem of this flag and value, unless it is a problem already.
func (o Options) blame(flag, value string, err error) error {
	return wrapEach(err, func(cause error) error {
		if _, blamed := errors.AsType[problem](cause); blamed {
			return cause
		}
		return problem{cause: cause, setting: o.setting(flag), value: shownValue(flag, value)}
	})
}

// shownValue returns the part of a value that may be logged. Any argument of a command may be a password.
func shownValue(flag, value string) string {
	switch flag {
	case "ulimit", "umask": // These hold no secret, though WithoutSecret would take their = for an assignment.
		return value
	case "wait-for": // A comma in a password may have cut the URL before its @.
		if scheme, _, isURL := strings.Cut(value, "://"); isURL && scheme != "file" && !strings.Contains(value, "@") {
			return text.WithoutSecret(scheme) + "://..."
		}
	case "set":
		return syntax.LeadingName(value) + "..."
	case "program-args":
		return "..."
	case "program", "run":
		value = strings.TrimSpace(value)
		if end := strings.IndexAny(value, " \t\r\n,"); end >= 0 {
			value = value[:end] + " ..."
		}
	}
	return text.WithoutSecret(value)
}

// setting returns the name by which the user set a flag: --flag, or the flag's variable. It returns
// "" for the workload and for the default hooks, which no setting has asked for.
func (o Options) setting(flag string) string {
	switch {
	case flag == "", flag == "hooks" && len(o.Hooks) == 0:
		return ""
	case o.isFromVariable(flag):
		return variableOf(flag)
	}
	return "--" + flag
}

func (o Options) isFromVariable(flag string) bool {
	return slices.Contains(o.Variables, variableOf(flag))
}

const variablePrefix = "INITBOX_"

func variableOf(flag string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// report records the problems in err, each once, so that all can be told together.
func (s *startup) report(flag, value string, err error) {
	const mostProblems = 100 // Each is compared with those before it.
	for _, found := range each(s.blame(flag, value, err)) {
		isSame := func(known error) bool { return known.Error() == found.Error() }
		if known := s.problems.WrappedErrors(); len(known) < mostProblems && !slices.ContainsFunc(known, isSame) {
			s.problems = multierror.Append(s.problems, found)
		}
	}
}

// each returns the errors that err stands for: none, itself, or several.
func each(err error) []error {
	if err == nil {
		return nil
	}
	return multierror.Append(nil, err).Errors
}

// onePerLine makes an error that holds several problems read as a line for each, with no heading.
func onePerLine(err error) error {
	if several, ok := errors.AsType[*multierror.Error](err); ok {
		several.ErrorFormat = func(errs []error) string { return joinMessages(errs, "\n") }
	}
	return err
}

func joinMessages(errs []error, separator string) string {
	var messages []string
	for _, err := range errs {
		messages = append(messages, err.Error())
	}
	return strings.Join(messages, separator)
}

// wrapEach replaces each error in err by what wrap makes of it.
func wrapEach(err error, wrap func(error) error) error {
	errs := each(err)
	for i := range errs {
		errs[i] = wrap(errs[i])
	}
	if len(errs) == 1 {
		return errs[0]
	}
	return multierror.Append(nil, errs...).ErrorOrNil()
}
