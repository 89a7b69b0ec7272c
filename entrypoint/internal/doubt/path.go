package doubt

import (
	"cmp"
	"strings"
)

// Path doubts a path that a shell would expand, or that looks like several. The caller has taken off
// the "-" of an optional path.
func Path(path string, e Expansion) string {
	if doubt := Pattern(path, e); doubt != "" {
		return doubt
	}
	if strings.ContainsAny(e.withoutReferences(path), "*?") {
		return "* and ? are plain text; name each path"
	}
	return ""
}

// Pattern is Path for a value in which * and ? are wildcards.
func Pattern(path string, e Expansion) string {
	return cmp.Or(Substitution(path, e), shape(e.withoutReferences(path)))
}

// shape doubts a path for its punctuation: quotes, a special first character, brackets or separators.
func shape(path string) string {
	switch {
	case path == "":
	case path[0] == '"' || path[0] == '\'':
		return "the quotes are part of the path; remove them"
	case path[0] == '~':
		return tilde
	case path[0] == '-':
		return "the - is part of the path; it makes only an absolute path optional, and only for an env file, hooks, a directory or a template's source"
	case path[0] == '%':
		return "% is plain text; write the whole path"
	case strings.Count(path, "{") > strings.Count(path, "${"), strings.Contains(path, "["):
		return "{} and [] are plain text; name each path"
	case isList(path):
		return "it is taken for one path; repeat the flag, or put commas between the paths in its variable"
	}
	return ""
}

// isList reports whether path looks like several paths, as "/a /b" and "data logs" do, and
// "/Application Support" does not.
func isList(path string) bool {
	const separators = " \t\n,;:"
	parts := strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune(separators, r) })
	for i, part := range parts {
		beginsPath := strings.HasPrefix(strings.TrimLeft(part, "-.~"), "/")
		if i > 0 && (beginsPath || !strings.Contains(path, "/")) {
			return true
		}
	}
	return false
}
