// Package doubt finds what a person who knows the shell, Docker or systemd would type, and initbox
// reads in another way. Such a value may also be meant as it stands, so it gets a warning and not
// a refusal.
//
// A doubt is a sentence that says how the value is read, and what to write instead. "" is no doubt.
// A doubt never holds a part of the value, which may be a secret.
package doubt

import (
	"strings"

	"initbox/internal/expand"
)

// Expansion says what becomes of a ${} in a value.
type Expansion int

// A flag either follows --expand, which is On or Off, or is Never expanded.
const (
	Never Expansion = iota
	Off
	On
)

// withoutReferences puts a plain word in the place of each ${} that will be expanded.
func (e Expansion) withoutReferences(value string) string {
	if e != On {
		return value
	}
	plain, _ := expand.Leniently(value, func(string) (string, bool) { return "x", true })
	return plain
}

// substitution returns a doubt if s begins with something that a shell would replace.
func (e Expansion) substitution(s string) string {
	isReference := strings.HasPrefix(s, "${")
	isBareName := nameAfterDollar(s) != ""
	switch {
	case strings.HasPrefix(s, "$("), strings.HasPrefix(s, "`"):
		return "$(...) and `...` are plain text; compute the value in a hook"
	case strings.HasPrefix(s, "$@"):
		return "$@ is plain text; leave it out, since the arguments follow the main program by themselves"
	case e == Never && (isReference || isBareName):
		return "a variable is never expanded in this setting; write its value"
	case e == Off && isReference:
		return "${NAME} is plain text without --expand; add that flag, or set INITBOX_EXPAND=true"
	case e == Off && isBareName:
		return "$NAME is plain text; write ${NAME}, and add --expand or set INITBOX_EXPAND=true"
	case isBareName:
		return "$NAME is plain text; write ${NAME}"
	}
	return ""
}

// Substitution doubts a value in which a shell would replace a variable or a command.
func Substitution(value string, e Expansion) string {
	for i := range len(value) {
		if doubt := e.substitution(value[i:]); doubt != "" {
			return doubt
		}
	}
	return ""
}

// nameAfterDollar returns NAME if s begins with $NAME, and otherwise "".
func nameAfterDollar(s string) string {
	if s, found := strings.CutPrefix(s, "$"); found {
		return expand.LeadingName(s)
	}
	return ""
}

const tilde = "~ is plain text; write the whole path"

// beginsHome reports whether a shell would replace the start of a word by a home directory.
func beginsHome(word string) bool {
	return strings.HasPrefix(word, "~/") || word == "~" || strings.HasPrefix(word, "~ ")
}
