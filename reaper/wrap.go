package reaper

import (
	"time"

	"initbox/reaper/internal/wrap"
)

// WrapOptions say how Wrap ends what a command leaves. A zero field is 0, and not the default of its
// flag: "initbox wrap" has a Grace of 2 s and a Linger of 5 s.
type WrapOptions struct {
	// Timeout, unless it is 0, is how long the whole tree may run.
	Timeout time.Duration
	// Grace is the time from SIGTERM to SIGKILL.
	Grace time.Duration
	// Linger is how long leftovers may go on while one of them holds standard output.
	Linger time.Duration
	// AllowCut keeps the command's status even when a leftover still held standard output as it was ended.
	AllowCut bool
	// Keep names the processes to spare, with their children.
	Keep []string
}

// Wrap runs cmd and ends all that it leaves. It returns the status that "initbox wrap" would exit
// with, beside an error too.
//
// The parent of cmd is a fork of this process, the keeper. Until Wrap returns, the keeper holds a copy of
// each descriptor that this program has opened.
//
// If this process dies, the keeper execs this program's binary, with the same arguments. That copy
// ends the tree and exits while this package is being initialized. So neither main nor cmd runs twice,
// but a package that Go initializes before this one does: its initialization must be quick, and safe to repeat.
func (r *Reaper) Wrap(cmd Command, options WrapOptions) (int, error) {
	return finish(wrap.Run(r.loop, r.callers, cmd.program(), wrap.Options(options)))
}
