package doubt

import (
	"path/filepath"
	"slices"
	"strings"

	"initbox/internal/expand"
)

const needsShell = "is passed on as text, since no shell reads the line; have sh -c or a hook do that part, or put it in quotes if the text is meant"

// Command doubts a command line that a shell would read in another way. It passes over text in single
// quotes or after a backslash, which a shell reads just as initbox does.
func Command(line string, e Expansion) string {
	line = strings.TrimSpace(line)
	if strings.HasPrefix(line, `["`) || strings.HasPrefix(line, `[ "`) {
		return "a JSON list is plain text; write the words with spaces between them"
	}
	shellFollows := callsShell(line)
	var quote byte
	wordStart := 0
	for i := 0; i < len(line); i++ {
		doubt := ""
		switch c := line[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote == '\'':
		case c == '\\':
			i++
		case quote == '"' && shellFollows: // The shell that the line calls will expand the text.
		case e == On && expand.ReferenceLength(line[i:]) > 0: // An operator in a ${} is fine, but the $B of ${A:-$B} is not.
			end := i + expand.ReferenceLength(line[i:])
			doubt = Substitution(line[i:end], e)
			i = end - 1
		case c == '$', c == '`':
			doubt = e.substitution(line[i:])
		case quote == '"':
		case c == '"', c == '\'':
			quote = c
		case c == ' ', c == '\t', c == '\r', c == '\n':
			wordStart = i + 1
		default:
			doubt = unquoted(line[wordStart:i], line[i:])
		}
		if doubt != "" {
			return doubt
		}
	}
	return ""
}

// unquoted returns the doubt about the first character of rest. before is the part of the word that precedes it.
func unquoted(before, rest string) string {
	const operators = "&|;<>"
	switch c := rest[0]; {
	case strings.IndexByte(operators, c) >= 0:
		return rest[:len(rest)-len(strings.TrimLeft(rest, operators))] + " " + needsShell
	case c == '*' && !strings.HasPrefix(before, "-"): // In an option, a shell finds no file to match.
		return "* " + needsShell
	case c == '{' && isBraceList(rest):
		return "{a,b} " + needsShell
	case c == '#' && before == "":
		return "# begins no comment; remove the comment, or put the word in quotes"
	case before == "" && beginsHome(rest):
		return tilde
	}
	return ""
}

func isBraceList(s string) bool {
	inside, _, closed := strings.Cut(s, "}")
	return closed && strings.Contains(inside, ",") && !strings.ContainsAny(inside, ` "'`)
}

// callsShell reports whether a line hands a script to a shell, as "sh -c" and "bash -ec" do.
func callsShell(line string) bool {
	words := strings.Fields(line)
	shell := slices.IndexFunc(words, func(word string) bool {
		return slices.Contains([]string{"sh", "ash", "bash", "dash", "zsh"}, filepath.Base(word))
	})
	return shell >= 0 && slices.ContainsFunc(words[shell:], func(word string) bool {
		return strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--") && strings.Contains(word, "c")
	})
}

// Script is Command for a value that may have been meant as several commands, one on each line.
func Script(line string, e Expansion) string {
	// Each line end becomes a semicolon, which Command doubts unless it is in quotes or after a backslash.
	asOneLine := strings.ReplaceAll(strings.TrimSpace(line), "\n", ";")
	doubt := Command(line, e)
	if doubt == "" && Command(asOneLine, e) != "" {
		return "a line end does not begin another command; repeat the flag, or end the line with a backslash"
	}
	return doubt
}
