// Package origin reads the one variable that says where a process came from.
package origin

import (
	"time"
	"unicode/utf8"

	"initbox/internal/procfs"
	"initbox/internal/text"
	"initbox/internal/threads"
)

// longest is how many bytes of an origin are kept. A Kubernetes label may be as long.
const longest = 63

// worker makes the reads, which can block: a process that is stuck on a hung mount may hold the lock on its
// memory, where its environment is. A report can do without origins, so they get little of a probe's one second.
var worker = threads.NewWorkerWithPatience(300 * time.Millisecond)

// Reader reads the origins of processes, for one goroutine at a time. A nil Reader finds no origins.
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
	// A read that blocks makes the runtime want another thread, and the runtime aborts if no PID is free. So a
	// probe makes the threads first. An init has them already.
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
