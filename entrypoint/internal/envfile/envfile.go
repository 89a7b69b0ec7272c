// Package envfile parses files of NAME=VALUE lines. No error repeats any part of a line, which may be a secret.
package envfile

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/hashicorp/go-multierror"

	"initbox/entrypoint/internal/textfile"
	"initbox/internal/syntax"
)

// Assignment is a variable as a file sets it.
type Assignment struct {
	Name  string
	Value syntax.Text
	// Line is the number of the line on which the assignment begins.
	Line int
}

// Parse reads an env file as Docker Compose does, and refuses what Compose would read with a loss.
// It returns the assignments in order, or an error for each bad line. name is what the errors call the file.
func Parse(name, content string) ([]Assignment, error) {
	return parseAll(name, strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(textfile.Decode(content)), parseEntry)
}

// ParseExports is Parse for what a hook has written to $INITBOX_ENV: on each line NAME= and then plain text.
func ParseExports(name, content string) ([]Assignment, error) {
	return parseAll(name, content, parseExport)
}

// parseAll calls parse until the content has ended. An Assignment without a name sets nothing.
func parseAll(name, content string, parse func(string) (a Assignment, rest string, err error)) ([]Assignment, error) {
	const mostErrors = 10
	var assignments []Assignment
	var problems *multierror.Error
	for line := 1; content != "" && len(problems.WrappedErrors()) < mostErrors; {
		a, rest, err := parse(content)
		a.Line = line
		if err != nil {
			problems = multierror.Append(problems, a.Fault(name, err))
		} else if a.Name != "" {
			assignments = append(assignments, a)
		}
		line += strings.Count(content[:len(content)-len(rest)], "\n")
		content = rest
	}
	if problems != nil {
		return nil, problems
	}
	return assignments, nil
}

// Fault words an error in this assignment of the file name. Of several errors it keeps the first.
func (a Assignment) Fault(name string, err error) error {
	if unset, found := errors.AsType[syntax.NotSet](err); found {
		// A $NAME may be the end of a password, so it is shown only if it is in capitals and begins a word.
		shown := "a variable that " + a.Name + " refers to"
		before, _, isBare := strings.Cut(a.Value.String(), "$"+unset.Name)
		beginsWord := before == strings.TrimRightFunc(before, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
		if !isBare || beginsWord && unset.Name == strings.ToUpper(unset.Name) {
			shown = unset.Name
		}
		err = fmt.Errorf("%s is not set; set it, give a default as in ${NAME:-value}, or put the value in single quotes to keep the $", shown)
	} else if first, found := errors.AsType[syntax.Problem](err); found {
		err = first
	}
	return fmt.Errorf("cannot load %s:%d: %w", name, a.Line, err)
}

// ValidName reports whether name is fit for a variable. Kubernetes allows dots and dashes too.
func ValidName(name string) bool {
	for i, r := range name {
		mayBegin := r == '_' || (r < unicode.MaxASCII && unicode.IsLetter(r))
		mayFollow := i > 0 && strings.ContainsRune("0123456789.-", r)
		if !mayBegin && !mayFollow {
			return false
		}
	}
	return name != ""
}

func parseExport(s string) (a Assignment, rest string, err error) {
	line, rest, _ := strings.Cut(s, "\n")
	name, value, assigns := strings.Cut(line, "=")
	switch {
	case line == "":
	case !assigns || !ValidName(name):
		err = errors.New("the line is not NAME=VALUE; for a value of several lines, export it from an .envsh hook")
	case strings.HasPrefix(value, `"`), strings.HasPrefix(value, "'"):
		err = errors.New("a value is plain text here, so a quote at its start is ambiguous; leave the quotes out, or export it from an .envsh hook")
	}
	return Assignment{Name: name, Value: syntax.Literal(value)}, rest, err
}

// parseEntry takes one assignment from the start of s.
func parseEntry(s string) (a Assignment, rest string, err error) {
	line, rest, _ := strings.Cut(s, "\n")
	if isBlankOrComment(line) {
		return a, rest, nil
	}
	separator := strings.IndexAny(line, "=:") // Compose takes YAML's colon too.
	if separator < 0 {
		separator = len(line)
	}
	name := strings.TrimFunc(line[:separator], isBlank)
	if words := strings.FieldsFunc(name, isBlank); len(words) == 2 && words[0] == "export" {
		name = words[1]
	}
	if name == "" || strings.ContainsFunc(name, isNotInNames) {
		return a, rest, errors.New("the line does not begin with a name; write NAME=VALUE with letters, digits and _, and put quotes round a value of several lines")
	}
	if separator == len(line) { // A bare name passes a variable on, as the workload's environment does anyway.
		return a, rest, nil
	}
	a.Name = name
	value := line[separator+1:]
	start := strings.TrimLeftFunc(value, isBlank)
	if !strings.HasPrefix(start, `"`) && !strings.HasPrefix(start, "'") {
		a.Value, err = syntax.ParseEnvValue(strings.TrimFunc(cutComment(value), isBlank), false)
		return a, rest, err
	}
	a.Value, rest, err = parseQuoted(s[len(line)-len(start):])
	tail, rest, _ := strings.Cut(rest, "\n")
	if !isBlankOrComment(tail) {
		err = errors.New(`text follows the closing quote; give each variable a line, quote the whole value, and write a " inside it as \"`)
	}
	return a, rest, err
}

// parseQuoted takes a value from the start of s. In single quotes, only \' is an escape.
func parseQuoted(s string) (value syntax.Text, rest string, err error) {
	quote := s[0]
	for i := 1; i < len(s); i++ {
		switch {
		case s[i] == '\\':
			i++
		case s[i] == quote && quote == '\'':
			return syntax.Literal(strings.ReplaceAll(s[1:i], `\'`, "'")), s[i+1:], nil
		case s[i] == quote:
			value, err = syntax.ParseEnvValue(s[1:i], true)
			return value, s[i+1:], err
		}
	}
	return value, "", fmt.Errorf(`the quote is never closed; end the value with %c, and not with \%[1]c`, quote)
}

// cutComment drops a # that follows white space, and all after it. A # within a word stays.
func cutComment(value string) string {
	for i := 1; i < len(value); i++ {
		if value[i] == '#' && (value[i-1] == ' ' || value[i-1] == '\t') {
			return value[:i]
		}
	}
	return value
}

// isNotInNames lets more pass than ValidName does, since Compose takes names such as 2FA and servers[0].port.
func isNotInNames(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !strings.ContainsRune("_.-[]", r)
}

func isBlankOrComment(s string) bool {
	s = strings.TrimLeftFunc(s, isBlank)
	return s == "" || s[0] == '#'
}

// isBlank reports whether r is white space or a byte-order mark, which lands in mid-file when files are concatenated.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }
