package main

import (
	"path/filepath"

	"initbox/cmd/initbox/internal/values"
	"initbox/reaper"
)

func runWrap(args []string) (int, error) {
	var o reaper.WrapOptions
	r, script, err := wrapSyntax(&o).parseWorkload(args)
	if err != nil {
		return 0, err
	}
	return r.Wrap(script, o)
}

func wrapSyntax(o *reaper.WrapOptions) syntax {
	return syntax{
		name:     "wrap",
		summary:  "Run a program. When this returns, nothing that it started is left, dead or alive.",
		example:  "initbox wrap --timeout 50s -- ./generate.sh",
		operands: workloadOperands,
		prefix:   "INITBOX_WRAP_",
		options: []*option{
			{
				name: "timeout", placeholder: "D", byDefault: "none", set: into(&o.Timeout, values.Duration),
				help: "end the whole tree after D, and exit 124",
			},
			{
				name: "grace", placeholder: "D", byDefault: "2s", set: into(&o.Grace, values.Duration),
				help: "time from SIGTERM to SIGKILL",
			},
			{
				name: "linger", placeholder: "D", byDefault: "5s", set: into(&o.Linger, values.Duration),
				help: "how long leftovers may go on while one of them holds standard output",
			},
			{
				name: "allow-cut", set: into(&o.AllowCut, values.Bool),
				help: "keep the program's status even when they had to be ended",
			},
			{
				name: "keep", placeholder: "NAME", split: values.Paths, set: onto(&o.Keep, processName),
				help: "spare processes of this name, and their children",
			},
		},
	}
}

// processName takes a program's path for its name too.
func processName(s string) (string, error) { return filepath.Base(s), nil }
