// Package environ reads and edits an environment that is meant for another process.
package environ

import (
	"slices"
	"strings"
)

// ExportsVariable names the file that a running hook appends NAME=VALUE lines to.
const ExportsVariable = "INITBOX_ENV"

// DoneVariable lists the settings that an entrypoint further up has obeyed.
const DoneVariable = "INITBOX_DONE"

// IsNoSetting recognizes the INITBOX_ variables that others set. Dockerfiles name initbox's version and image.
// Kubernetes sets NAME_SERVICE_HOST, NAME_SERVICE_PORT, NAME_PORT, NAME_PORT_80_TCP and the like for each Service.
func IsNoSetting(name string) bool {
	return name == "INITBOX_VERSION" || name == "INITBOX_IMAGE" || strings.HasSuffix(name, "_SERVICE_HOST") || strings.Contains(name+"_", "_PORT_")
}

// Env is a list of NAME=VALUE entries.
type Env []string

// Lookup returns the value of name, and whether it is set at all.
func (e Env) Lookup(name string) (string, bool) {
	prefix := name + "="
	for _, entry := range e {
		if value, found := strings.CutPrefix(entry, prefix); found {
			return value, true
		}
	}
	return "", false
}

// Get returns the value of name, or "".
func (e Env) Get(name string) string {
	value, _ := e.Lookup(name)
	return value
}

// Unset removes name.
func (e *Env) Unset(name string) {
	prefix := name + "="
	*e = slices.DeleteFunc(*e, func(entry string) bool { return strings.HasPrefix(entry, prefix) })
}

// Table is an Env in which each look-up and each change takes constant time. It keeps the order.
type Table struct {
	// entries has "" in the place of an entry that was unset.
	entries Env
	// places maps each name to its index in entries. It is nil until the first look-up or change, which
	// most starts never make.
	places map[string]int
}

// NewTable returns a Table that starts as env, and never changes env.
func NewTable(env Env) *Table { return &Table{entries: env} }

// Env returns the entries, which the caller must not change.
func (t *Table) Env() Env {
	if t.places == nil {
		return t.entries
	}
	return slices.DeleteFunc(slices.Clone(t.entries), func(entry string) bool { return entry == "" })
}

// Lookup returns the value of name, and whether it is set at all.
func (t *Table) Lookup(name string) (string, bool) {
	if i, set := t.place(name); set {
		return t.entries[i][len(name)+1:], true
	}
	return "", false
}

// Get returns the value of name, or "".
func (t *Table) Get(name string) string {
	value, _ := t.Lookup(name)
	return value
}

// Set gives name a value.
func (t *Table) Set(name, value string) {
	if i, set := t.place(name); set {
		t.entries[i] = name + "=" + value
	} else {
		t.places[name] = len(t.entries)
		t.entries = append(t.entries, name+"="+value)
	}
}

// Unset removes name.
func (t *Table) Unset(name string) {
	if i, set := t.place(name); set {
		t.entries[i] = ""
		delete(t.places, name)
	}
}

func (t *Table) place(name string) (int, bool) {
	if t.places == nil {
		t.index()
	}
	i, set := t.places[name]
	return i, set
}

// index fills places. Of several entries with one name it keeps the first, which getenv(3) would find.
func (t *Table) index() {
	t.entries = slices.Clone(t.entries)
	t.places = make(map[string]int, len(t.entries))
	for i, entry := range t.entries {
		name, _, assigns := strings.Cut(entry, "=")
		if !assigns {
			continue
		}
		if _, repeated := t.places[name]; repeated {
			t.entries[i] = ""
		} else {
			t.places[name] = i
		}
	}
}
