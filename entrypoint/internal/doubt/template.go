package doubt

import (
	"slices"
	"strings"

	"initbox/internal/expand"
)

// BareName is a $NAME in a template.
type BareName struct {
	Name string
	Line int
}

// Template returns the first $NAME that envsubst would have replaced, or the zero value. It passes over
// names that the file's own reader is likely to expand: any name in a script, and $HOME and its like anywhere.
func Template(source string, lookup expand.Lookup) BareName {
	if strings.HasPrefix(source, "#!") {
		return BareName{}
	}
	usual := []string{"HOME", "PATH", "PWD", "TERM", "_"}
	number := 0
	for line := range strings.Lines(source) {
		number++
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		for _, afterDollar := range strings.Split(line, "$")[1:] {
			name := expand.LeadingName(afterDollar)
			if _, set := lookup(name); set && name != "" && !slices.Contains(usual, name) {
				return BareName{name, number}
			}
		}
	}
	return BareName{}
}
