package self

import (
	"os"
	"strings"
)

// Dump plays DumpRole: each entry ends in a NUL, and an empty one ends the dump.
func Dump() error {
	var out strings.Builder
	for _, entry := range os.Environ() {
		if !strings.HasPrefix(entry, RoleVariable+"=") {
			out.WriteString(entry + "\x00")
		}
	}
	_, err := os.Stdout.WriteString(out.String() + "\x00")
	return err
}

// ParseDumps returns the environments that were dumped one after the other into content.
func ParseDumps(content []byte) (dumps [][]string) {
	var current []string
	for rest := string(content); rest != ""; {
		var entry string
		if entry, rest, _ = strings.Cut(rest, "\x00"); entry == "" {
			dumps, current = append(dumps, current), nil
		} else {
			current = append(current, entry)
		}
	}
	return dumps
}
