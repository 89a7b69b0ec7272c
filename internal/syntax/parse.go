package syntax

import (
	"errors"
	"strconv"
	"strings"

	"github.com/hashicorp/go-multierror"
)

// A dialect says what a $ means outside ${}, and which forms of ${} there are.
type dialect int

const (
	// In a setting, $$ is a dollar sign, and any other $ that a shell would act on is refused.
	setting dialect = iota
	// unquotedWord and quotedWord are the settings within a command line.
	unquotedWord
	quotedWord
	// A template and an argument are also read by another program, so only ${ and $${ are special.
	template
	argument
	// envValue is a value in an env file, and quotedEnvValue is one in double quotes.
	envValue
	quotedEnvValue
)

func (d dialect) isEnv() bool { return d == envValue || d == quotedEnvValue }

var (
	errUnclosed  = errors.New("a ${ is not closed on its line, or is nested too deeply; end it with }, or write $${ for a literal ${")
	errForm      = errors.New("a ${} is none of ${NAME}, ${NAME:-default}, ${NAME:+text} and ${NAME:?message}; write $${ for a literal ${")
	errFilter    = errors.New("a filter is none of |json, |raw and |words; write one right after the name, as in ${NAME|json}")
	errNotAWord  = errors.New("${NAME|words} works only as a whole argument of a command; leave out the filter, or put it alone and outside quotes")
	errBareName  = errors.New("$NAME is not expanded; write ${NAME}, or $$ for a dollar sign")
	errParameter = errors.New("a shell would act on this $, and initbox does not; leave it out, or write $$ for a dollar sign")
	errSubshell  = errors.New("$(...) and `...` are not run; compute the value in a hook, or put it in single quotes for sh -c")

	errEnvSubshell = errors.New("$(...) and `...` are not run; compute the value in an .envsh hook, or put it in single quotes")
	errEnvDollars  = errors.New("Compose reads $$ as one dollar sign; put the value in single quotes, and write each $ once") //nolint:staticcheck // It begins with a name.
	errEnvForm     = errors.New("a ${ begins none of ${NAME}, ${NAME:-default}, ${NAME:+text} and ${NAME:?message}; put the value in single quotes to keep it")
)

// ParseText reads a setting that is neither a path nor a command line.
func ParseText(s string) (Text, error) { return (&parser{dialect: setting}).parse(s) }

// ParseTemplate reads the content of a template. Even beside an error, the Text holds all that is well-formed.
func ParseTemplate(s string) (Text, error) { return (&parser{dialect: template}).parse(s) }

// ParseArgument reads one of the workload's arguments. Beside an error, the Text keeps as plain text each
// ${} that is none of our forms, which suits a script that has a ${name%.txt} of its own.
func ParseArgument(s string) (Text, error) {
	t, err := (&parser{dialect: argument}).parse(s)
	if err == nil {
		err = t.checkWordsFilter()
	}
	return t, err
}

// ParseEnvValue reads a value of an env file as Docker Compose does. s is without its double quotes, if it had any.
func ParseEnvValue(s string, wasQuoted bool) (Text, error) {
	if wasQuoted {
		return (&parser{dialect: quotedEnvValue}).parse(s)
	}
	return (&parser{dialect: envValue}).parse(s)
}

type parser struct {
	dialect dialect
	// linesEnded counts the line ends that have been read.
	linesEnded int
}

// parse reads all of s. After a malformed ${} it goes on, so that a file's problems are reported together.
func (p *parser) parse(s string) (t Text, err error) {
	var problems *multierror.Error
	t.parts = make([]part, 0, 2*strings.Count(s, "${")+1) // To grow by appends would take most of a large template's time.
	for s != "" {
		next, length, err := p.next(s)
		if err != nil {
			if len(problems.WrappedErrors()) < mostProblems {
				problems = multierror.Append(problems, Problem{p.linesEnded + 1, err})
			}
			length = max(1, referenceLength(s))
			next = part{text: s[:length]}
		}
		t.parts = append(t.parts, next)
		s = s[length:]
	}
	return t, problems.ErrorOrNil()
}

// next reads the part that s begins with, and returns how many bytes that took.
func (p *parser) next(s string) (next part, length int, err error) {
	special := "$`"
	switch p.dialect {
	case template, argument:
		special = "$"
	case quotedEnvValue:
		special = "$`\\"
	}
	length = strings.IndexAny(s, special)
	switch {
	case length < 0:
		length = len(s)
	case length > 0:
	case s[0] == '\\':
		unescaped, length := unescape(s)
		return part{text: unescaped}, length, nil
	default:
		return p.substitution(s)
	}
	p.linesEnded += strings.Count(s[:length], "\n")
	return part{text: s[:length]}, length, nil
}

// unescape reads the backslash that s begins with. Compose knows \$, \", \\, C's letters, and \0 with three
// octal digits. It keeps any other backslash.
func unescape(s string) (unescaped string, length int) {
	const letters, meanings = `abfnrtv$"\`, "\a\b\f\n\r\t\v$\"\\"
	if len(s) > 1 && strings.IndexByte(letters, s[1]) >= 0 {
		at := strings.IndexByte(letters, s[1])
		return meanings[at : at+1], 2
	}
	const octalLength = len(`\0123`)
	if len(s) >= octalLength && s[1] == '0' {
		if code, err := strconv.ParseUint(s[2:octalLength], 8, 8); err == nil {
			return string(rune(code)), octalLength
		}
	}
	return `\`, 1
}

// substitution reads the $ or the backtick that s begins with.
func (p *parser) substitution(s string) (next part, length int, err error) {
	name := LeadingName(s[1:])
	runsCommand := s[0] == '`' || strings.HasPrefix(s, "$(")
	switch {
	case strings.HasPrefix(s, "${"):
		return p.reference(s)
	case p.dialect == template, p.dialect == argument:
		if strings.HasPrefix(s, "$${") {
			return part{text: "${"}, len("$${"), nil
		}
	case p.dialect.isEnv() && runsCommand:
		err = errEnvSubshell
	case p.dialect.isEnv() && strings.HasPrefix(s, "$$"):
		err = errEnvDollars
	case p.dialect.isEnv() && name != "":
		return part{unexpanded, "$" + name, &reference{name: name, line: p.linesEnded + 1}}, len("$" + name), nil
	case p.dialect.isEnv():
	case runsCommand:
		err = errSubshell
	case strings.HasPrefix(s, "$$"):
		return part{text: "$"}, len("$$"), nil
	case name != "":
		err = errBareName
	case p.shellActsOn(s[1:]):
		err = errParameter
	}
	return part{text: "$"}, 1, err
}

// shellActsOn reports whether dash or bash gives a meaning to a $ that is followed by rest.
func (p *parser) shellActsOn(rest string) bool {
	meaningful := "0123456789@*#?-!["
	if p.dialect == unquotedWord {
		meaningful += `'"`
	}
	return rest != "" && strings.IndexByte(meaningful, rest[0]) >= 0 || strings.HasPrefix(rest, continuation)
}

// reference reads the ${} that s begins with.
func (p *parser) reference(s string) (next part, length int, err error) {
	r := &reference{line: p.linesEnded + 1}
	length = referenceLength(s)
	if length == 0 {
		err = errUnclosed
	} else {
		err = p.fill(r, s[len("${"):length-len("}")])
	}
	if p.dialect.isEnv() && (err == errUnclosed || err == errForm) {
		err = errEnvForm // The other errors advise $${, which an env file refuses.
	}
	return part{unexpanded, s[:length], r}, length, err
}

// fill sets r from the text between the braces.
func (p *parser) fill(r *reference, inside string) (err error) {
	r.name = LeadingName(inside)
	rest := inside[len(r.name):]
	if afterBar, hasFilter := strings.CutPrefix(rest, "|"); hasFilter && !p.dialect.isEnv() {
		r.filter = LeadingName(afterBar)
		rest = afterBar[len(r.filter):]
		if err := p.checkFilter(r.filter); err != nil {
			return err
		}
	}
	r.needsFilter = p.dialect == template && r.filter == ""
	operation, hasColon := strings.CutPrefix(rest, ":")
	switch {
	case r.name == "":
		return errForm
	case rest == "":
		return nil
	case operation == "", strings.IndexByte("-+?", operation[0]) < 0, !hasColon && !p.dialect.isEnv():
		return errForm
	}
	r.operator, r.takesEmpty = operation[0], !hasColon
	r.operand, err = p.parse(operation[1:])
	if first, failed := errors.AsType[Problem](err); failed {
		return first.Cause
	}
	return p.divideOperand(r)
}

func (p *parser) checkFilter(filter string) error {
	switch {
	case filter == wordsFilter && p.dialect != unquotedWord && p.dialect != argument:
		return errNotAWord
	case filter != wordsFilter && filter != jsonFilter && filter != rawFilter:
		return errFilter
	}
	return nil
}
