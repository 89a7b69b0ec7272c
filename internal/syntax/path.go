package syntax

import (
	"errors"
	"slices"
	"strings"
)

// Path is a setting that names one file. It may hold spaces.
type Path struct {
	Text
	// isPattern says that the path has a * or a ? that is a wildcard.
	isPattern bool
}

// ErrEmptyPart is the error for a path such as /data/${APP}, which would be all of /data without its variable.
var ErrEmptyPart = errors.New("a ${} leaves a part of the path empty; set its variable, or give it a default")

// ParsePath reads a path that has no wildcards.
func ParsePath(s string) (Path, error) {
	path, err := ParsePattern(s)
	if err == nil && path.isPattern {
		err = errors.New("* and ? work only in --remove; name each path")
	}
	return path, err
}

// ParsePattern reads a path in which * and ? are wildcards.
func ParsePattern(s string) (Path, error) {
	t, err := ParseText(s)
	if err != nil {
		return Path{}, err
	}
	outline := t.outline()
	return Path{t, strings.ContainsAny(outline, "*?")}, checkPath(outline)
}

// outline returns what the author wrote, defaults included, with a $ for any other variable.
func (t Text) outline() string {
	var outline strings.Builder
	for _, p := range t.parts {
		switch {
		case p.kind != unexpanded:
			outline.WriteString(p.text)
		case p.reference.operator == '?', len(p.reference.operand.parts) == 0:
			outline.WriteString("$")
		default:
			outline.WriteString(strings.ReplaceAll(p.reference.operand.outline(), ",", "_")) // A default is how to write a comma.
		}
	}
	return outline.String()
}

func checkPath(outline string) error {
	const wayOut = "; for a name that has this character, put the path in a variable and write ${NAME}"
	switch {
	case outline == "":
		return errors.New("the path is empty; name one")
	case outline[0] == '~':
		return errTilde
	case outline[0] == '-':
		return errors.New("a - makes a path optional only before / or ${; write the whole path")
	case outline[0] == '%':
		return errors.New("systemd's % is not expanded; write the whole path")
	case strings.ContainsAny(outline, `'"\`):
		return errors.New("a path needs no quotes or backslashes, so remove them" + wayOut)
	case strings.ContainsAny(outline, "{["), strings.Contains(outline, "**"):
		return errors.New("{}, [] and ** are not expanded, so name each path" + wayOut)
	case isList(outline):
		return errors.New("it looks like several paths; repeat the flag, or put commas between the paths in its variable (for one name with a space, begin with ./)")
	}
	return nil
}

// isList reports whether a path looks like several, as "/a /b" and "data logs" do, and "/Application Support" does not.
func isList(outline string) bool {
	words := strings.FieldsFunc(outline, func(r rune) bool { return strings.ContainsRune(blanks+",;:", r) })
	if len(words) < 2 {
		return false
	}
	beginsPath := func(word string) bool {
		word = strings.TrimLeft(word, "-.~")
		return strings.HasPrefix(word, "/") || strings.HasPrefix(word, "$")
	}
	return !strings.Contains(outline, "/") || slices.ContainsFunc(words[1:], beginsPath)
}

// Expand returns the path, or ErrEmptyPart.
func (p Path) Expand(lookup Lookup) (string, error) {
	parts, err := p.expandParts(lookup)
	return join(parts), err
}

// Pattern returns the path for filepath.Match, with the wildcards in the values of variables escaped.
func (p Path) Pattern(lookup Lookup) (string, error) {
	escape := strings.NewReplacer(`\`, `\\`, `[`, `\[`, `*`, `\*`, `?`, `\?`).Replace
	parts, err := p.expandParts(lookup)
	for i := range parts {
		if parts[i].kind == value {
			parts[i].text = escape(parts[i].text)
		}
	}
	return join(parts), err
}

func (p Path) expandParts(lookup Lookup) ([]part, error) {
	parts, err := p.expand(lookup)
	path, offset := join(parts), 0
	for _, next := range parts {
		before, after := path[:offset], path[offset+len(next.text):]
		offset += len(next.text)
		isEmpty := next.text == "" || before != "" && strings.Trim(next.text, "/") == ""
		if next.kind == literal || !isEmpty {
			continue
		}
		isWholeName := (before == "" || strings.HasSuffix(before, "/")) && (after == "" || strings.HasPrefix(after, "/"))
		if isWholeName || p.isPattern { // Beside a wildcard, any empty variable widens the match.
			return nil, ErrEmptyPart
		}
	}
	return parts, err
}
