package values

import (
	"errors"
	"slices"
	"strings"

	"initbox/internal/syntax"
)

// The functions of this file split a variable that stands for a repeated flag. None splits within a ${}.

// Words splits at commas and white space.
func Words(s string) []string { return splitAt(s, ","+space) }

// Paths is for values that may hold spaces.
func Paths(s string) []string { return splitAt(s, ",\n") }

// Lines is for values that may hold commas too.
func Lines(s string) []string { return splitAt(s, "\n") }

// Whole is for a repeatable flag whose variable holds one value.
func Whole(s string) []string { return []string{s} }

// Assignments splits NAME=VALUE pairs at line ends, and at a comma that NAME= in capitals follows. It does not split
// LOG=info,http=warn, nor after a value that has an = itself, as in DN=CN=a,DC=b: see CheckOneAssignment.
func Assignments(s string) (pairs []string) {
	for _, line := range Lines(s) {
		var pair []string
		equalsSigns := 0
		for _, part := range syntax.Split(line, ",") {
			name, _, _ := strings.Cut(part, "=")
			if beginsAssignment(part) && equalsSigns == 1 && name == strings.ToUpper(name) {
				pairs = append(pairs, strings.Join(pair, ","))
				pair, equalsSigns = nil, 0
			}
			pair = append(pair, part)
			equalsSigns += len(syntax.Split(part, "=")) - 1
		}
		pairs = append(pairs, strings.Join(pair, ","))
	}
	return trimmed(pairs)
}

// CheckOneAssignment refuses a pair from Assignments that could also be two.
func CheckOneAssignment(pair string) error {
	if slices.ContainsFunc(syntax.Split(pair, ",")[1:], beginsAssignment) {
		return errors.New("a comma before NAME= is ambiguous here; write ${COMMA:-,} for a comma in a value, or a line end between two variables")
	}
	return nil
}

func beginsAssignment(s string) bool {
	name, _, assigns := strings.Cut(strings.TrimSpace(s), "=")
	return assigns && name != "" && syntax.LeadingName(name) == name
}

// URLs splits as Words does. Since a URL may hold commas, a comma splits only where another URL follows. Outside
// a query, a ${} is taken for one.
func URLs(s string) []string {
	return splitWhere(s, func(url, next string) bool {
		return strings.Contains(next, "://") || strings.HasPrefix(next, "${") && !strings.Contains(url, "?")
	})
}

// Targets splits a mix of URLs and addresses as Words does. A comma after a URL splits only where
// the text that follows could be another target.
func Targets(s string) []string {
	return splitWhere(s, func(target, next string) bool {
		couldBeTarget := strings.Contains(next, ":") || strings.IndexAny(next, "/@$") == 0
		return couldBeTarget || !strings.Contains(target, "://")
	})
}

// splitWhere splits at white space, and at each comma where the next text begins a new value.
func splitWhere(s string, beginsNew func(value, next string) bool) (values []string) {
	for _, word := range splitAt(s, space) {
		var value strings.Builder
		for _, next := range syntax.Split(word, ",") {
			if beginsNew(value.String(), next) {
				values = append(values, strings.Trim(value.String(), ","))
				value.Reset()
			}
			value.WriteString("," + next)
		}
		values = append(values, strings.Trim(value.String(), ","))
	}
	return trimmed(values)
}

const space = " \t\r\n"

func splitAt(s, separators string) []string { return trimmed(syntax.Split(s, separators)) }

func trimmed(parts []string) (kept []string) {
	for _, part := range parts {
		part = strings.TrimSpace(part)
		if part != "" {
			kept = append(kept, part)
		}
	}
	return kept
}
