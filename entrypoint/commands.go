package entrypoint

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"initbox/entrypoint/internal/envfile"
	"initbox/entrypoint/internal/textfile"
	"initbox/internal/environ"
	"initbox/internal/log"
	"initbox/internal/syntax"
	"initbox/reaper"
)

func (s *startup) commandStep(written string) (step, error) {
	commands, err := syntax.ParseCommands(written, s.isFromVariable("run"))
	return step{
		describe: func() {
			for _, words := range commands {
				s.tell("run %s", strings.Join(words.Strings(), " "))
			}
		},
		check: func() error {
			s.othersActFirst = true
			return s.checkCommand(commands[0])
		},
		do: func() error {
			for _, words := range commands {
				if err := s.runCommand(words); err != nil {
					return err
				}
			}
			return nil
		},
	}, err
}

func (s *startup) runCommand(words syntax.Words) error {
	args, err := s.expandCommand(words)
	if err != nil {
		return asBadValue(err)
	}
	name := words[0].String()
	return s.withExports(origin{name: name}, environ.NewTable(s.env.Env()), func(env []string) error {
		return s.execute("command "+name, args, env)
	})
}

// withExports calls run with env, in which INITBOX_ENV names a new file. Afterwards it loads the variables
// that were written to the file.
func (s *startup) withExports(from origin, env *environ.Table, run func(env []string) error) error {
	defer s.forgetUser() // The program may have created the user.
	exports, err := newScratchFile()
	if err != nil {
		log.Infof("%s cannot export: %v", from.name, err)
		env.Unset(environ.ExportsVariable)
		return run(env.Env())
	}
	defer exports.remove()
	env.Set(environ.ExportsVariable, exports.path)
	if err := run(env.Env()); err != nil {
		return err
	}
	from.name = fmt.Sprintf("the $%s of %s", environ.ExportsVariable, from.name)
	content, err := textfile.Read(exports) // The program opened the file anew, so our offset is still 0.
	if err != nil {
		return fmt.Errorf("cannot load %s: %w", from.name, err)
	}
	assignments, err := envfile.ParseExports(from.name, content)
	if err != nil {
		return err
	}
	return s.load(assignments, from)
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
