// Package environ edits an environment that is meant for another process.
package environ

import (
	"slices"
	"strings"
)

// Env is a list of NAME=VALUE entries, whose order is kept.
type Env []string

// Lookup returns the value of name, and whether it is set at all.
func (e Env) Lookup(name string) (string, bool) {
	if i := e.index(name); i >= 0 {
		return e[i][len(name)+1:], true
	}
	return "", false
}

// Get returns the value of name, or "".
func (e Env) Get(name string) string {
	value, _ := e.Lookup(name)
	return value
}

// Set gives name a value.
func (e *Env) Set(name, value string) {
	if i := e.index(name); i >= 0 {
		(*e)[i] = name + "=" + value
	} else {
		*e = append(*e, name+"="+value)
	}
}

// Unset removes name.
func (e *Env) Unset(name string) {
	if i := e.index(name); i >= 0 {
		*e = slices.Delete(*e, i, i+1)
	}
}

func (e Env) index(name string) int {
	return slices.IndexFunc(e, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
}
