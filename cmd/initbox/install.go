package main

import (
	"errors"
	"fmt"
	"strings"

	"initbox/cmd/initbox/internal/install"
	"initbox/cmd/initbox/internal/values"
)

type installSettings struct {
	links []string
	force bool
}

const installExample = "initbox install --link tini /shared"

func installCommand() *command {
	s := new(installSettings)
	return &command{
		name:        "install",
		usage:       "copy this binary into a directory",
		description: "Copy this binary to DIR/initbox, atomically, and add links to it.",
		example:     installExample,
		operands:    "DIR",
		ownOptions:  s.options,
		run:         s.run,
	}
}

func (s *installSettings) options() []*option {
	return []*option{
		{
			name: "link", split: values.Words, set: onto(&s.links, checked(checkLinkName)),
			help: "add `NAME` in DIR, as a relative link to the copy",
		},
		{name: "force", help: "replace files that belong to other programs, and accept a noexec file system", set: into(&s.force, values.Bool)},
	}
}

func (s *installSettings) run(operands []string) (int, error) {
	if len(operands) != 1 || operands[0] == "" {
		return 0, fmt.Errorf("install takes its flags and then one directory, as in %q", installExample)
	}
	return 0, install.Into(operands[0], s.links, s.force)
}

func checkLinkName(name string) error {
	if strings.Contains(name, "/") || name == "." || name == ".." || name == install.Name {
		return errors.New("use a file name other than initbox, with no directory, such as tini")
	}
	return nil
}
