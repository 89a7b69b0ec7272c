package entrypoint

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"initbox/internal/environ"
	"initbox/internal/log"
	"initbox/reaper"
)

func (s *startup) runHook(h hook) error {
	if h.kind == load {
		return s.load(envFileAt(h.path))
	}
	if err := s.checkHook(h); err != nil {
		return err
	}
	return s.withExports(h.path, func(env []string) error {
		if h.kind == source {
			return s.source(h, env)
		}
		return s.execute("hook "+h.path, slices.Concat(h.interpreter, []string{h.path}, s.args), env)
	})
}

// withExports calls run with an environment in which INITBOX_ENV names a new file. Afterwards it loads
// the variables that were written to the file.
func (s *startup) withExports(name string, run func(env []string) error) error {
	env := environ.NewTable(s.env.Env())
	exports, err := newScratchFile(inMemory, onDisk)
	if err != nil {
		log.Infof("%s cannot export: %v", name, err)
		env.Unset(environ.ExportsVariable)
		return run(env.Env())
	}
	defer exports.remove()
	env.Set(environ.ExportsVariable, exports.path)
	if err := run(env.Env()); err != nil {
		return err
	}
	return s.load(envFile{fmt.Sprintf("the $%s of %s", environ.ExportsVariable, name), exports.read})
}

// execute runs a hook or a command, within the time limit. name is what messages call it.
func (s *startup) execute(name string, args, env []string) error {
	hook := reaper.Hook{Command: reaper.Command{Args: args, Env: env}, Name: name, Timeout: s.HookTimeout}
	err := s.withReaper(func(setUp *reaper.SetUp) error { return setUp.RunHook(hook) })
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("%w; make it faster, or raise %s", err, s.setting("hook-timeout"))
	}
	return err
}
