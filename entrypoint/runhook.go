package entrypoint

import (
	"fmt"
	"slices"

	"initbox/internal/log"
	"initbox/reaper"
)

// exportsVariable names the file that a running hook appends NAME=VALUE lines to.
const exportsVariable = "INITBOX_ENV"

func (s *startup) runHook(h hook) error {
	if h.action == load {
		return s.loadEnvFile(h.path)
	}
	// A program gets its chance whatever we think of it: the kernel may know how to run it.
	if h.action == source || h.interpreter != nil {
		if err := h.check(); err != nil {
			return err
		}
	}
	env := slices.Clone(s.env)
	exports, err := newScratchFile(inMemory, onDisk)
	if err != nil {
		log.Infof("hooks cannot export: %v", err)
		env.Unset(exportsVariable)
	} else {
		defer exports.remove()
		env.Set(exportsVariable, exports.path)
	}
	if h.action == source {
		err = s.source(h, env)
	} else {
		err = s.execute(h, append(h.interpreter, h.path), env)
	}
	if err != nil || exports == nil {
		return err
	}
	return s.export(readEnvFile(exports.path, fmt.Sprintf("the $%s of %s", exportsVariable, h.path)))
}

// execute runs command, with the workload's command line as further arguments, on behalf of h.
func (s *startup) execute(h hook, command, env []string) error {
	s.ranHooks = true
	return s.reaper.RunHook(reaper.Hook{
		Command:     reaper.Command{Args: slices.Concat(command, s.args), Env: env},
		Name:        "hook " + h.path,
		Timeout:     s.HookTimeout,
		StopTimeout: s.Init.StopTimeout,
	})
}
