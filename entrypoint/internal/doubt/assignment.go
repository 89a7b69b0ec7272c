package doubt

import (
	"strings"

	"initbox/internal/expand"
)

// Assignment doubts a value in an env file that a shell, or Compose, would read in another way. The
// value is as it was written, with its quotes. Single quotes say that the text is meant.
func Assignment(value string, lookup expand.Lookup) string {
	if strings.HasPrefix(value, "'") {
		return ""
	}
	quoted := strings.HasPrefix(value, `"`)
	for i := 0; i < len(value); i++ {
		switch rest := value[i:]; {
		case quoted && strings.HasPrefix(rest, `\n`):
			return `\n stays a backslash and an n; break the line within the quotes, or use single quotes to keep it`
		case beginsShellEscape(rest, quoted):
			return "the backslash stays in the value; remove it, or put the value in single quotes to keep it"
		case rest[0] == '\\':
			i++
		case isSubstitution(rest, lookup):
			return "nothing is expanded in an env file; write the value out, compute it in an .envsh hook, or put it in single quotes to keep the $"
		}
	}
	switch {
	case quoted:
	case beginsHome(value), strings.Contains(value, ":~/"):
		return tilde
	case holdsAnother(value, lookup):
		return "all that follows the first = is one value; give each variable a line with no ; at its end, or put the value in quotes"
	}
	return ""
}

// beginsShellEscape reports whether s begins with a backslash that a shell would drop, and an env file keeps.
func beginsShellEscape(s string, quoted bool) bool {
	if quoted {
		return strings.HasPrefix(s, "\\\n")
	}
	return s == `\` || strings.HasPrefix(s, `\ `) || strings.HasPrefix(s, `\$`)
}

// isSubstitution reports whether s begins with something that a shell would replace.
func isSubstitution(s string, lookup expand.Lookup) bool {
	switch {
	case strings.HasPrefix(s, "${"):
		return strings.Contains(s, "}")
	case strings.HasPrefix(s, "$("):
		return strings.Contains(s, ")")
	case strings.HasPrefix(s, "$'"):
		return strings.Contains(s[2:], "'")
	case strings.HasPrefix(s, "`"):
		return strings.Contains(s[1:], "`")
	}
	return isVariable(nameAfterDollar(s), lookup)
}

// isVariable tells the name of a variable from letters that happen to follow a $ in a password or a hash.
func isVariable(name string, lookup expand.Lookup) bool {
	if name == "" {
		return false
	}
	_, set := lookup(name)
	isSnakeCase := name == strings.ToLower(name) && strings.Contains(name, "_")
	return set || name == strings.ToUpper(name) || isSnakeCase
}

// holdsAnother reports whether a shell would end the assignment within the value, as in "A=1 B=2" and "A=1;".
// A value that begins like "-x", "key=value" or "item," is meant as a list, and does not count.
func holdsAnother(value string, lookup expand.Lookup) bool {
	words := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" \t;&", r) })
	if len(words) == 0 || strings.HasPrefix(value, "-") || strings.Contains(words[0], "=") || strings.HasSuffix(words[0], ",") {
		return false
	}
	if len(words) == 1 {
		return strings.HasSuffix(value, ";")
	}
	name, _, assigns := strings.Cut(words[1], "=")
	assigns = assigns && name != "" && name == expand.LeadingName(name)
	if strings.ContainsAny(value, ";&") { // Here a name in lower case is likely a parameter, as in "text/html; charset=utf-8".
		return words[1] == "export" || (assigns && isVariable(name, lookup))
	}
	return assigns
}
