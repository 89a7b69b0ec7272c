// Package envfile parses files of NAME=VALUE lines as people save them. Nothing in them is
// executed or expanded, and no error repeats any part of a line, which may be a secret.
package envfile

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/hashicorp/go-multierror"

	"initbox/entrypoint/internal/textfile"
)

// Variable is a name with its value.
type Variable struct{ Name, Value string }

// Assignment is a variable as a file sets it.
type Assignment struct {
	Variable
	// Line is the number of the line on which the assignment begins.
	Line int
	// Written is the value with its quotes and backslashes still in it.
	Written string
}

// Parse returns the assignments in order, or an error for each bad line. name is what the errors call the file.
func Parse(name string, content []byte) ([]Assignment, error) {
	const mostErrors = 10
	var assignments []Assignment
	var problems *multierror.Error
	rest := strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(textfile.Decode(content))
	for line := 1; rest != "" && len(problems.WrappedErrors()) < mostErrors; {
		a, after, err := parseEntry(rest)
		if err == nil && a.Name != "" {
			a.Line = line
			assignments = append(assignments, a)
			err = a.Check()
		}
		if err != nil {
			problems = multierror.Append(problems, fmt.Errorf("cannot load %s:%d: %w", name, line, err))
		}
		line += strings.Count(rest[:len(rest)-len(after)], "\n")
		rest = after
	}
	if problems != nil {
		return nil, problems
	}
	return assignments, nil
}

// Check reports what would keep the kernel from passing v to a program.
func (v Variable) Check() error {
	const kernelLimit = 128 << 10 // MAX_ARG_STRLEN
	if strings.Contains(v.Value, "\x00") {
		return errors.New("the value holds a NUL byte, which no variable can; encode it, with base64 for example")
	}
	if len(v.Name+"=\x00")+len(v.Value) > kernelLimit {
		return errors.New("the value is over 128 KiB, which Linux cannot pass in a variable; have the program read it from a file")
	}
	return nil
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

// parseEntry takes one assignment from the start of s. A blank line or a comment gives no name.
func parseEntry(s string) (a Assignment, rest string, err error) {
	line, rest, _ := strings.Cut(s, "\n")
	if isBlankOrComment(line) {
		return a, rest, nil
	}
	name, value, found := strings.Cut(line, "=")
	if !found {
		return a, rest, errors.New("the line has no =; write NAME=VALUE, and put quotes round a value of several lines")
	}
	name = strings.TrimFunc(name, isBlank)
	if words := strings.FieldsFunc(name, isBlank); len(words) == 2 && words[0] == "export" {
		name = words[1]
	}
	if !ValidName(name) {
		return a, rest, errors.New("what stands before = is not a name; use letters, digits and _, and no digit first")
	}
	start := strings.TrimLeftFunc(value, isBlank)
	if !strings.HasPrefix(start, `"`) && !strings.HasPrefix(start, "'") {
		value = strings.TrimFunc(cutComment(value), isBlank)
		return Assignment{Variable: Variable{name, value}, Written: value}, rest, nil
	}
	quoted := s[len(line)-len(start):]
	value, after, err := unquote(quoted)
	tail, rest, _ := strings.Cut(after, "\n")
	if !isBlankOrComment(tail) {
		err = errors.New(`text follows the closing quote; give each variable a line, quote the whole value, and write a " inside it as \"`)
	}
	return Assignment{Variable: Variable{name, value}, Written: quoted[:len(quoted)-len(after)]}, rest, err
}

// unquote takes the quoted value from the start of s.
// In double quotes a backslash escapes ", \, $ and `. Any other backslash is kept, even before
// a line end, where a shell would drop it.
func unquote(s string) (value, rest string, err error) {
	quote := s[0]
	var out []byte
	for i := 1; i < len(s); i++ {
		if s[i] == quote {
			return string(out), s[i+1:], nil
		}
		if quote == '"' && s[i] == '\\' && i+1 < len(s) && strings.IndexByte("\"\\$`", s[i+1]) >= 0 {
			i++
		}
		out = append(out, s[i])
	}
	return "", "", fmt.Errorf("the quote is never closed; end the value with %c", quote)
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

func isBlankOrComment(s string) bool {
	s = strings.TrimLeftFunc(s, isBlank)
	return s == "" || s[0] == '#'
}

// isBlank reports whether r is white space or a byte-order mark, which lands in mid-file when files are concatenated.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }
