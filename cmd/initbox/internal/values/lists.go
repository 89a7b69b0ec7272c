package values

import (
	"strings"
	"unicode"
)

// Words splits a variable that stands for a repeated flag, at commas and white space.
func Words(s string) []string {
	return strings.FieldsFunc(s, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// Paths is Words for values that may hold spaces: it splits at commas and line ends only.
func Paths(s string) []string {
	var paths []string
	for path := range strings.FieldsFuncSeq(s, func(r rune) bool { return r == ',' || r == '\n' }) {
		if path = strings.TrimSpace(path); path != "" {
			paths = append(paths, path)
		}
	}
	return paths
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
