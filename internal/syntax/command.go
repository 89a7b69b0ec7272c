package syntax

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const continuation = "\\\n"

var (
	errNoProgram  = errors.New("it names no program; write one with its arguments, such as 'app migrate'")
	errSeveral    = errors.New("a && or a line end begins another command, and this setting is one; end the line with a backslash, or use --run")
	errComma      = errors.New("a comma is ambiguous here; put && between commands, or quotes round an argument that holds a comma")
	errJSON       = errors.New("a JSON list is no command line; write the words with spaces between them")
	errComment    = errors.New("# begins no comment; remove the comment, or put the word in quotes")
	errTilde      = errors.New("~ is not expanded; write the whole path")
	errAssignment = errors.New("NAME=VALUE before a program needs a shell; use --set, or put env in front")
)

func needsShell(what string) error {
	return fmt.Errorf("%s needs a shell; give that part to sh -c '...' or to a hook, or put it in quotes if the text is meant", what)
}

// shellWords are the keywords of sh, and the commands that act on the shell itself. A program of such a
// name, as some systems have for cd, would do nothing.
var shellWords = strings.Fields(`! { } case do done elif else esac fi for if in then until while
	. : alias cd command eval exec exit export local read readonly return set shift source trap ulimit umask unset wait`)

// ParseCommands reads commands that && or line ends separate. refuseCommas is for a variable, in which
// a comma usually separates values.
func ParseCommands(s string, refuseCommas bool) ([]Words, error) {
	commands, err := (&lineReader{refuseCommas: refuseCommas}).read(s)
	if err == nil && len(commands) == 0 {
		err = errNoProgram
	}
	for i := 0; i < len(commands) && err == nil; i++ {
		err = checkProgram(commands[i][0])
	}
	return commands, err
}

// ParseCommand reads one program with its arguments.
func ParseCommand(s string) (Words, error) {
	words, err := ParseWords(s)
	switch {
	case err != nil:
		return nil, err
	case len(words) == 0:
		return nil, errNoProgram
	}
	return words, checkProgram(words[0])
}

// ParseWords reads arguments.
func ParseWords(s string) (Words, error) {
	lines, err := new(lineReader).read(s)
	if err == nil && len(lines) > 1 {
		err = errSeveral
	}
	return slices.Concat(lines...), err
}

func checkProgram(word Text) error {
	written := word.String()
	name := LeadingName(written)
	switch {
	case written == "":
		return errNoProgram
	case name != "" && strings.HasPrefix(written[len(name):], "="):
		return errAssignment
	case slices.Contains(shellWords, written):
		return fmt.Errorf("%s is a part of the shell, and no program; give the whole line to sh -c '...' or to a hook", written)
	}
	return nil
}

// lineReader holds what has been read of a command line.
type lineReader struct {
	refuseCommas bool
	commands     []Words
	command      Words
	word         Text
	// hasBrace says that the word has an unquoted {, after which bash takes a comma or .. for a list.
	hasBrace bool
	// needsCommand says that a && waits for its second command.
	needsCommand bool
}

func (r *lineReader) read(s string) ([]Words, error) {
	for s = strings.ReplaceAll(s, "\r\n", "\n"); s != ""; {
		length, err := r.next(s)
		if err != nil {
			return nil, err
		}
		s = s[length:]
	}
	if err := r.endCommand(); err != nil {
		return nil, err
	}
	if r.needsCommand {
		return nil, errors.New("no command follows a &&; add one, or remove the &&")
	}
	return r.commands, nil
}

// next reads from the start of s, outside quotes, and returns how many bytes it took.
func (r *lineReader) next(s string) (length int, err error) {
	switch c := s[0]; {
	case strings.HasPrefix(s, continuation):
		return len(continuation), nil
	case c == ' ', c == '\t':
		return 1, r.endWord()
	case c == '\n':
		return 1, r.endCommand()
	case strings.HasPrefix(s, "&&"):
		if len(r.command) == 0 && len(r.word.parts) == 0 {
			return 0, errors.New("no command comes before a &&; put the && at the end of the line before")
		}
		err = r.endCommand()
		r.needsCommand = true
		return len("&&"), err
	case s == `\`:
		return 0, errors.New(`it ends in a backslash; write \\ for one`)
	case c == '\\':
		r.add(s[1:2])
		return 2, nil
	case c == '\'':
		quoted, _, isClosed := strings.Cut(s[1:], "'")
		if !isClosed {
			return 0, neverClosed(c)
		}
		r.add(quoted)
		return len(quoted) + len("''"), nil
	case c == '"':
		return r.doubleQuoted(s)
	case c == '$', c == '`':
		return r.substitution(s, unquotedWord)
	}
	r.hasBrace = r.hasBrace || s[0] == '{'
	err = r.checkUnquoted(s)
	r.add(s[:1])
	return 1, err
}

// checkUnquoted refuses the first character of s if a shell would act on it.
func (r *lineReader) checkUnquoted(s string) error {
	beginsWord := len(r.word.parts) == 0
	switch c := s[0]; {
	case c == '[' && beginsWord && strings.HasPrefix(strings.TrimLeft(s[1:], blanks), `"`):
		return errJSON
	case strings.IndexByte("|&;<>()*?[", c) >= 0:
		return needsShell(s[:1])
	case r.hasBrace && (c == ',' || strings.HasPrefix(s, "..")):
		return needsShell("{a,b}")
	case c == ',' && r.refuseCommas:
		return errComma
	case c == '#' && beginsWord:
		return errComment
	case c == '~' && beginsWord:
		return errTilde
	case c == '\r':
		return errors.New("it holds a carriage return; end the lines with LF or CR LF")
	}
	return nil
}

func (r *lineReader) doubleQuoted(s string) (length int, err error) {
	r.add("") // Empty quotes make a word too.
	for at := 1; at < len(s) && err == nil; at += length {
		switch rest := s[at:]; {
		case rest[0] == '"':
			return at + 1, nil
		case strings.HasPrefix(rest, continuation):
			length = len(continuation)
		case rest[0] == '\\' && len(rest) > 1 && strings.IndexByte("\"\\$`", rest[1]) >= 0:
			r.add(rest[1:2])
			length = 2
		case rest[0] == '$', rest[0] == '`':
			length, err = r.substitution(rest, quotedWord)
		default:
			r.add(rest[:1])
			length = 1
		}
	}
	if err == nil {
		err = neverClosed('"')
	}
	return 0, err
}

func neverClosed(quote byte) error {
	return fmt.Errorf(`a %c is never closed; close it, or write \%[1]c for the character itself`, quote)
}

func (r *lineReader) substitution(s string, d dialect) (length int, err error) {
	next, length, err := (&parser{dialect: d}).substitution(s)
	r.word.parts = append(r.word.parts, next)
	return length, err
}

func (r *lineReader) add(text string) { r.word.parts = append(r.word.parts, part{text: text}) }

func (r *lineReader) endWord() error {
	word := r.word
	if len(word.parts) > 0 {
		r.command = append(r.command, word)
	}
	r.word, r.hasBrace = Text{}, false
	return word.checkWordsFilter()
}

func (r *lineReader) endCommand() error {
	err := r.endWord()
	if len(r.command) > 0 {
		r.commands = append(r.commands, r.command)
		r.command, r.needsCommand = nil, false
	}
	return err
}
