package values

import (
	"strings"
	"unicode"

	"initbox/internal/expand"
)

// Words splits a variable that stands for a repeated flag, at commas and white space.
func Words(s string) []string {
	return strings.FieldsFunc(s, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// Paths splits a variable whose values may hold spaces, at commas and line ends only.
func Paths(s string) []string {
	return trimmed(strings.FieldsFunc(s, func(r rune) bool { return r == ',' || r == '\n' }))
}

// URLs splits as Words does. Since a URL may hold commas, a comma splits only where another URL follows.
func URLs(s string) []string {
	var urls []string
	for word := range strings.FieldsSeq(s) {
		for i, part := range strings.Split(strings.Trim(word, ","), ",") {
			if i > 0 && !strings.Contains(part, "://") {
				urls[len(urls)-1] += "," + part
			} else if part != "" {
				urls = append(urls, part)
			}
		}
	}
	return urls
}

// Terms splits as Words does, but never within a ${}.
func Terms(s string) []string { return trimmed(expand.Split(s, ", \t\r\n")) }

// PathTerms splits as Paths does, but never within a ${}.
func PathTerms(s string) []string { return trimmed(expand.Split(s, ",\n")) }

// Commands splits command lines at commas and line ends, but never within a ${} or within quotes.
func Commands(s string) []string { return trimmed(expand.SplitCommands(s, ",\n")) }

// Targets splits a mix of URLs and addresses as Terms does. A comma after a URL splits only where
// the text that follows could be another target.
func Targets(s string) (targets []string) {
	for _, word := range trimmed(expand.Split(s, " \t\r\n")) {
		inURL := false
		for _, part := range trimmed(expand.Split(word, ",")) {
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
