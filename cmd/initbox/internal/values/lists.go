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

// Paths is Words for values that may hold spaces: it splits at commas and line ends only.
func Paths(s string) []string {
	return trimmed(strings.FieldsFunc(s, func(r rune) bool { return r == ',' || r == '\n' }))
}

// URLs is Words for values that may hold commas: one splits only where another URL follows.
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

// Terms is Words for values that may hold a ${}, in which nothing divides.
func Terms(s string) []string { return trimmed(expand.Split(s, ", \t\r\n")) }

// PathTerms is Paths, likewise.
func PathTerms(s string) []string { return trimmed(expand.Split(s, ",\n")) }

// Commands is PathTerms for command lines, in which nothing divides within quotes either.
func Commands(s string) []string { return trimmed(expand.SplitCommands(s, ",\n")) }

// Targets is Terms for a mix of URLs and addresses: a comma in a URL divides only where what
// follows could be another.
func Targets(s string) (targets []string) {
	for _, word := range trimmed(expand.Split(s, " \t\r\n")) {
		inURL := false
		for _, part := range trimmed(expand.Split(word, ",")) {
			if inURL && !strings.Contains(part, ":") && !strings.ContainsAny(part[:1], "/@$") {
				targets[len(targets)-1] += "," + part
			} else {
				targets, inURL = append(targets, part), strings.Contains(part, "://")
			}
		}
	}
	return targets
}

func trimmed(parts []string) (kept []string) {
	for _, part := range parts {
		if part = strings.TrimSpace(part); part != "" {
			kept = append(kept, part)
		}
	}
	return kept
}
