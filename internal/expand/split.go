package expand

import (
	"errors"
	"fmt"
	"strings"
)

// Split divides s at each of the separators that stands outside every ${}.
func Split(s, separators string) []string { return split(s, separators, ReferenceLength) }

// SplitCommands is Split for a list of command lines: a separator in quotes does not count either.
func SplitCommands(s, separators string) []string {
	return split(s, separators, func(s string) int {
		_, rest, _ := nextPiece(s, true) // Words will report an error.
		if len(rest) == len(s)-1 {       // A single character may be a separator.
			return 0
		}
		return len(s) - len(rest)
	})
}

// split divides s at each separator that is not within an indivisible part. indivisible returns the
// length of such a part at the start of its argument, or 0.
func split(s, separators string, indivisible func(string) int) (parts []string) {
	start := 0
	for i := 0; i < len(s); i++ {
		if length := indivisible(s[i:]); length > 0 {
			i += length - 1
		} else if strings.IndexByte(separators, s[i]) >= 0 {
			parts = append(parts, s[start:i])
			start = i + 1
		}
	}
	return append(parts, s[start:])
}

// Words splits a command at white space, with a shell's quotes and backslashes. Nothing else is
// special, except that a ${} is kept whole and unchanged if references is set.
func Words(s string, references bool) (words []string, err error) {
	var word strings.Builder
	begun := false
	for s != "" {
		switch {
		case strings.HasPrefix(s, continuation):
			s = s[len(continuation):]
		case strings.IndexByte(" \t\r\n", s[0]) < 0:
			var piece string
			piece, s, err = nextPiece(s, references)
			if err != nil {
				return nil, err
			}
			word.WriteString(piece)
			begun = true
		case begun:
			words = append(words, word.String())
			word.Reset()
			begun = false
		default:
			s = s[1:]
		}
	}
	if begun {
		words = append(words, word.String())
	}
	return words, nil
}

const continuation = "\\\n"

// nextPiece takes a part of a word from the start of s, and returns it without its quoting.
func nextPiece(s string, references bool) (piece, rest string, err error) {
	switch s[0] {
	case '\\':
		if len(s) == 1 {
			return "", "", errors.New(`it ends in a backslash; write \\ for one`)
		}
		return s[1:2], s[2:], nil
	case '\'':
		piece, rest, closed := strings.Cut(s[1:], "'")
		if !closed {
			err = neverClosed(s[0])
		}
		return piece, rest, err
	case '"':
		return inDoubleQuotes(s[1:], references)
	}
	length := plainLength(s, references)
	return s[:length], s[length:], nil
}

func inDoubleQuotes(s string, references bool) (piece, rest string, err error) {
	var out strings.Builder
	for s != "" {
		switch {
		case s[0] == '"':
			return out.String(), s[1:], nil
		case strings.HasPrefix(s, continuation):
			s = s[len(continuation):]
		case s[0] == '\\' && len(s) > 1 && strings.IndexByte("\"\\$`", s[1]) >= 0:
			out.WriteByte(s[1])
			s = s[2:]
		default:
			length := plainLength(s, references)
			out.WriteString(s[:length])
			s = s[length:]
		}
	}
	return "", "", neverClosed('"')
}

// plainLength returns how many bytes at the start of s go into a word unchanged: one, or a whole ${} or $${.
func plainLength(s string, references bool) int {
	switch {
	case !references:
		return 1
	case strings.HasPrefix(s, escape):
		return len(escape)
	}
	return max(1, ReferenceLength(s))
}

func neverClosed(quote byte) error {
	return fmt.Errorf(`a %c is never closed; close it, or write \%[1]c for the character itself`, quote)
}

// Quote returns s as one word for Words, and for a shell.
func Quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
