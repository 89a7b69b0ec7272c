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
			name: "timeout", placeholder: "D", byDefault: "none", set: into(&s.Timeout, values.Duration),
			help: "end the whole tree after D, and exit 124",
		},
		{
			name: "grace", placeholder: "D", byDefault: "2s", set: into(&s.Grace, values.Duration),
			help: "time from SIGTERM to SIGKILL",
		},
		{
			name: "linger", placeholder: "D", byDefault: "5s", set: into(&s.Linger, values.Duration),
			help: "how long leftovers may go on while one of them holds standard output",
		},
		{
			name: "allow-cut", set: into(&s.AllowCut, values.Bool),
			help: "keep the program's status even when such leftovers had to be ended",
		},
		{
			name: "keep", placeholder: "NAME", split: values.Paths, set: onto(&s.Keep, processName),
			help: "spare processes of this name, and their children",
		},
	}
}

// processName accepts a program's path in place of its name.
func processName(s string) (string, error) { return filepath.Base(s), nil }
