package main

import (
	"path/filepath"

	"initbox/cmd/initbox/internal/values"
	"initbox/reaper"
)

type wrapSettings struct{ reaper.WrapOptions }

func wrapCommand() *command {
	s := new(wrapSettings)
	return &command{
		name:        "wrap",
		usage:       "run a script and leave nothing behind",
		description: "Run a program. When this returns, nothing that it started is left, dead or alive.",
		example:     "initbox wrap --timeout 50s -- ./generate.sh",
		operands:    workloadOperands,
		prefix:      "INITBOX_WRAP_",
		ownOptions:  s.options,
		supervise:   s.supervise,
	}
}

func (s *wrapSettings) supervise(r *reaper.Reaper, script reaper.Command) (int, error) {
	return r.Wrap(script, s.WrapOptions)
}

func (s *wrapSettings) options() []*option {
	return []*option{
		{
			name: "timeout", byDefault: "none", set: into(&s.Timeout, values.Duration),
			help: "after `D`, end the whole tree and exit 124",
		},
		{
			name: "grace", byDefault: "2s", set: into(&s.Grace, values.Duration),
			help: "allow `D` from SIGTERM to SIGKILL",
		},
		{
			name: "linger", byDefault: "5s", set: into(&s.Linger, values.Duration),
			help: "let leftovers go on for `D` while one of them holds standard output",
		},
		{
			name: "allow-cut", set: into(&s.AllowCut, values.Bool),
			help: "keep the program's status even if a leftover still held standard output",
		},
		{
			name: "keep", split: values.Paths, set: onto(&s.Keep, processName),
			help: "spare processes that are named `NAME`, and their children",
		},
	}
}

// processName accepts a program's path in place of its name.
func processName(s string) (string, error) { return filepath.Base(s), nil }
