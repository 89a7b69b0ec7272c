package syntax

import (
	"errors"
	"slices"
	"strings"
)

// Words is a command line, with a Text for each word as it was written.
type Words []Text

// Expand returns the arguments. A word may give none or several, through ${NAME:+x} or ${NAME|words}.
func (w Words) Expand(lookup Lookup) (args []string, err error) {
	var line Text
	for _, word := range w {
		line.parts = append(append(line.parts, word.parts...), part{kind: gap})
	}
	parts, err := line.expand(lookup)
	parts = slices.DeleteFunc(parts, func(p part) bool { return p.kind == absent })
	for len(parts) > 0 {
		end := slices.IndexFunc(parts, func(p part) bool { return p.kind == gap })
		if end > 0 {
			args = append(args, join(parts[:end]))
		}
		parts = parts[end+1:]
	}
	return args, err
}

// Strings returns the String of each word.
func (w Words) Strings() (words []string) {
	for _, word := range w {
		words = append(words, word.String())
	}
	return words
}

const blanks = " \t\n"

// divide replaces each blank in p by a gap.
func divide(p part) (parts []part) {
	for p.text != "" {
		length := strings.IndexAny(p.text, blanks)
		kind := p.kind
		switch {
		case length < 0:
			length = len(p.text)
		case length == 0:
			kind, length = gap, 1
		}
		parts = append(parts, part{kind: kind, text: p.text[:length]})
		p.text = p.text[length:]
	}
	return parts
}

var (
	errQuoteInReference = errors.New("quotes and backslashes do not work within a ${}; put double quotes round the whole ${}")
	errSpaceInDefault   = errors.New("a shell would split this default into words; put double quotes round the ${} for one word, or use ${NAME|words:-a b}")
)

// divideOperand gives the text after an operator the words that it has in a shell.
func (p *parser) divideOperand(r *reference) error {
	isInCommand := p.dialect == unquotedWord || p.dialect == quotedWord
	isUnquoted := p.dialect == unquotedWord && r.operator != '?'
	makesWords := r.filter == wordsFilter || isUnquoted && r.operator == '+'
	var parts []part
	for _, next := range r.operand.parts {
		switch {
		case next.kind != literal:
		case isInCommand && strings.ContainsAny(next.text, `'"\`):
			return errQuoteInReference
		case isUnquoted && strings.ContainsAny(next.text, "*?[~"):
			return needsShell(next.text[strings.IndexAny(next.text, "*?[~"):][:1])
		case makesWords:
			parts = append(parts, divide(next)...)
			continue
		case isUnquoted && strings.ContainsAny(next.text, blanks):
			return errSpaceInDefault
		}
		parts = append(parts, next)
	}
	r.operand.parts = parts
	return nil
}

// checkWordsFilter refuses a word that has a ${NAME|words} and something else.
func (t Text) checkWordsFilter() error {
	hasFilter := func(p part) bool { return p.kind == unexpanded && p.reference.filter == wordsFilter }
	if len(t.parts) > 1 && slices.ContainsFunc(t.parts, hasFilter) {
		return errNotAWord
	}
	return nil
}

// Quote returns s as one word of a command line, for this package and for a shell.
func Quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
