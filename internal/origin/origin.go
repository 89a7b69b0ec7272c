// Package origin reads the one variable that says where a process came from.
package origin

import (
	"time"
	"unicode/utf8"

	"initbox/internal/procfs"
	"initbox/internal/text"
	"initbox/internal/threads"
)

// longest is that of a Kubernetes name, in bytes.
const longest = 63

// A process that is stuck on a hung mount may hold the lock on its memory, and so on its environment.
// An origin is only a help, so it gets a Worker of its own, and little of a probe's one second.
var worker = threads.NewWorkerWithPatience(300 * time.Millisecond)

// Reader serves one goroutine at a time. A nil Reader finds no origins.
type Reader struct {
	variable string
	fs       procfs.FS
}

// NewReader returns a Reader for the /proc below root, or nil if variable is empty.
func NewReader(root, variable string) *Reader {
	if variable == "" {
		return nil
	}
	return &Reader{variable, procfs.FS{Root: root, Worker: worker}}
}

// Of returns the origin of a process as printable text, or "" if it has none.
func (r *Reader) Of(pid int) (string, error) {
	if r == nil {
		return "", nil
	}
	// An init has these threads already. A probe must not learn only when a read blocks that no PID is free.
	if err := threads.Reserve(threads.Base); err != nil {
		return "", err
	}
	value, err := r.fs.Variable(pid, r.variable)
	return text.Printable(cut(value)), err
}

// cut shortens a value without splitting a character.
func cut(value string) string {
	if len(value) <= longest {
		return value
	}
	end := longest
	for end > longest-utf8.UTFMax && !utf8.RuneStart(value[end]) {
		end--
	}
	return value[:end]
}

// Label returns "git from payments", or the name alone if the origin is empty.
func Label(name, origin string) string {
	if origin == "" {
		return name
	}
	return name + " from " + origin
}
