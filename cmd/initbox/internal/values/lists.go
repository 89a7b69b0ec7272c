package values

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"initbox/internal/syntax"
)

// Words splits a variable that stands for a repeated flag, at commas and white space.
func Words(s string) []string {
	return strings.FieldsFunc(s, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// Paths splits a variable whose values may hold spaces, at commas and line ends only.
func Paths(s string) []string {
	return trimmed(strings.FieldsFunc(s, func(r rune) bool { return r == ',' || r == '\n' }))
}

// URLs splits as Terms does. Since a URL may hold commas, a comma splits only where another URL follows. Outside
// a query, a ${} is taken for one.
func URLs(s string) (urls []string) {
	for _, word := range trimmed(syntax.Split(s, " \t\r\n")) {
		for i, part := range syntax.Split(strings.Trim(word, ","), ",") {
			startsURL := i == 0 || strings.Contains(part, "://") || strings.HasPrefix(part, "${") && !strings.Contains(urls[len(urls)-1], "?")
			if startsURL {
				urls = append(urls, part)
			} else {
				urls[len(urls)-1] += "," + part
			}
		}
	}
	return trimmed(urls)
}

// Lines splits a variable whose values may hold commas, at line ends only.
func Lines(s string) []string { return trimmed(syntax.Split(s, "\n")) }

// Terms splits as Words does, but never within a ${}.
func Terms(s string) []string { return trimmed(syntax.Split(s, ", \t\r\n")) }

// PathTerms splits as Paths does, but never within a ${}.
func PathTerms(s string) []string { return trimmed(syntax.Split(s, ",\n")) }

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

// Targets splits a mix of URLs and addresses as Terms does. A comma after a URL splits only where
// the text that follows could be another target.
func Targets(s string) (targets []string) {
	for _, word := range trimmed(syntax.Split(s, " \t\r\n")) {
		inURL := false
		for _, part := range trimmed(syntax.Split(word, ",")) {
			couldBeTarget := strings.Contains(part, ":") || strings.ContainsAny(part[:1], "/@$")
			if inURL && !couldBeTarget {
				targets[len(targets)-1] += "," + part
			} else {
				targets = append(targets, part)
				inURL = strings.Contains(part, "://")
			}
		}
	}
	return targets
}

func trimmed(parts []string) (kept []string) {
	for _, part := range parts {
		part = strings.TrimSpace(part)
		if part != "" {
			kept = append(kept, part)
		}
	}
	return kept
}
