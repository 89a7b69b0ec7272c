package entrypoint

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-multierror"

	"initbox/entrypoint/internal/volume"
	"initbox/internal/log"
	"initbox/internal/program"
	"initbox/internal/syntax"
)

// hook is a file, and what to do with it.
type hook struct {
	// name is what messages call the hook. file is its absolute path, which holds after a hook's cd.
	name, file string
	kind       hookKind
	// interpreter goes before file on the command line of a script that cannot be executed itself.
	interpreter []string
}

// hookKind says how a hook is taken. Its value is the verb in the plan.
type hookKind string

const (
	load   hookKind = "load"
	source hookKind = "source"
	run    hookKind = "run"
)

func (h hook) String() string {
	if len(h.interpreter) > 0 {
		return fmt.Sprintf("%s %s with %s", h.kind, h.name, strings.Join(h.interpreter, " "))
	}
	return fmt.Sprintf("%s %s", h.kind, h.name)
}

func hasDefaultHooks() bool {
	_, err := os.Lstat(DefaultHooks)
	return err == nil
}

// findHooksStep adds to s.hooks. All the hooks are found before the first runs: before any step, unless
// they may arrive with an awaited file.
func (s *startup) findHooksStep(written string) (step, error) {
	p, err := parsePath(written, syntax.ParsePath)
	find := sync.OnceValue(func() error {
		name, err := s.find(p)
		if name == "" || len(s.Hooks) == 0 && !hasDefaultHooks() {
			return err
		}
		return s.findHooks(name, p.String())
	})
	describe := func() {
		if s.dry && s.othersActFirst && len(s.Hooks) > 0 {
			s.tell("take the hooks that are then at %s", p)
		}
	}
	return step{describe: describe, check: find, do: find}, err
}

// noteHooks spares the later steps their checks, since a hook may provide what they need.
func (s *startup) noteHooks() error {
	s.othersActFirst = len(s.hooks) > 0
	return nil
}

func (s *startup) describeHooks() {
	for i := 0; i < len(s.hooks) && s.dry; i++ { // A real start tells of each hook as it comes.
		s.tell("%s", s.hooks[i])
	}
}

func (s *startup) runHooks() error {
	for _, h := range s.hooks {
		s.tell("%s", h)
		if err := s.runHook(h); err != nil {
			return err
		}
	}
	return nil
}

// findHooks adds the hooks in a directory, in order. If name is a file, that is the only hook.
func (s *startup) findHooks(name, shown string) error {
	name = volume.Absolute(name)
	if info, err := os.Stat(name); err == nil && !info.IsDir() {
		return s.addHook(hook{name: shown, file: name})
	}
	entries, _, err := s.list(name)
	if err != nil {
		return fmt.Errorf("cannot read the hooks in %s: %w", shown, err)
	}
	slices.SortFunc(entries, func(a, b os.DirEntry) int { return naturalOrder(a.Name(), b.Name()) })
	var problems *multierror.Error
	for _, entry := range entries {
		h := hook{name: below(shown, entry.Name()), file: below(name, entry.Name())}
		isHidden := entry.Name()[0] == '.' // A ConfigMap's ..data is one such.
		// Stat follows links, since every file of a ConfigMap is one.
		if info, err := os.Stat(h.file); err == nil && info.IsDir() || isHidden || isSetAside(entry.Name()) {
			log.Infof("ignore %s", h.name)
		} else {
			problems = multierror.Append(problems, s.addHook(h))
		}
	}
	return problems.ErrorOrNil()
}

// below is filepath.Join without its cleaning, which would change what a .. after a link means.
func below(dir, name string) string { return strings.TrimSuffix(dir, "/") + "/" + name }

// addHook decides what to do with a file, and refuses one that root must not or cannot run.
func (s *startup) addHook(h hook) error {
	if filepath.Ext(h.file) == ".env" {
		h.kind = load
		s.hooks = append(s.hooks, h)
		_, _, err := s.readEnvFile(h.file, h.name) // An earlier hook may still change the file.
		return err
	}
	interpreter, argument, isScript := program.Shebang(h.file)
	place := s.exposure(h.file)
	if place == "" && filepath.IsAbs(interpreter) {
		place = s.exposure(interpreter)
	}
	h.kind = run
	switch extension := filepath.Ext(h.file); {
	case place != "":
		return fmt.Errorf("cannot run %s as root: the workload's user can change it, at %s; "+
			"move or mount it where only root can change the path, or have --run run it as that user", h.name, place)
	case extension == ".envsh":
		h.kind = source
	case program.Executable(h.file):
	case isScript:
		h.interpreter = append([]string{interpreter}, ifSet(argument)...)
	case extension == ".sh":
		h.interpreter = []string{program.Shell}
	default:
		return fmt.Errorf("%w, or name it *.disabled", program.Check(h.file, nil))
	}
	isFirstProgram := !slices.ContainsFunc(s.hooks, func(earlier hook) bool { return earlier.kind != load })
	s.hooks = append(s.hooks, h)
	if len(s.hooks) == 1 { // Any hook may change the environment of the next.
		if err := s.checkMissedVariables(h); err != nil {
			return err
		}
	}
	// A hook may install the interpreter of the next, but will not mend its line ends.
	if !isFirstProgram && isScript && h.kind == run && !strings.HasSuffix(interpreter+argument, "\r") {
		return nil
	}
	return h.check(s.dry || isScript)
}

// check reports what would keep a hook from running now. An executable is checked only if isStrict, since
// the kernel may know how to run a binary after all.
func (h hook) check(isStrict bool) error {
	switch {
	case h.kind == source:
		return program.CheckShellScript(h.file)
	case h.interpreter != nil:
		return program.CheckScript(h.file)
	case isStrict:
		return program.Check(h.file, nil)
	}
	return nil
}

func (s *startup) runHook(h hook) error {
	if h.kind == load {
		return s.loadEnvFile(h.file, h.name)
	}
	if err := cmp.Or(h.check(false), s.checkMissedVariables(h)); err != nil {
		return err
	}
	return s.withExports(origin{name: h.name, isHook: true}, s.envForHook(h), func(env []string) error {
		if h.kind == source {
			return s.source(h, env)
		}
		return s.execute("hook "+h.name, slices.Concat(h.interpreter, []string{h.file}, s.words.Strings()), env)
	})
}

// isSetAside reports whether name is disabled, or is a backup by an editor or a package manager.
func isSetAside(name string) bool {
	extensions := []string{
		".disabled", ".bak", ".old", ".orig", ".rej", ".save", ".swp", ".swo", ".tmp",
		".dpkg-old", ".dpkg-new", ".dpkg-dist", ".rpmnew", ".rpmsave", ".apk-new",
	}
	return name[0] == '#' || strings.HasSuffix(name, "~") || slices.Contains(extensions, filepath.Ext(name))
}

// naturalOrder compares runs of digits by their value, so that 2-x comes before 10-x.
func naturalOrder(a, b string) int {
	for x, y := a, b; x != "" && y != ""; {
		digitsX, digitsY := leadingDigits(x), leadingDigits(y)
		var order int
		if digitsX != "" && digitsY != "" {
			order = compareNumbers(digitsX, digitsY)
			x, y = x[len(digitsX):], y[len(digitsY):]
		} else {
			order = cmp.Compare(x[0], y[0])
			x, y = x[1:], y[1:]
		}
		if order != 0 {
			return order
		}
		if onlyOneEnded := (x == "") != (y == ""); onlyOneEnded {
			return len(x) - len(y)
		}
	}
	return strings.Compare(a, b)
}

func leadingDigits(s string) string { return s[:len(s)-len(strings.TrimLeft(s, "0123456789"))] }

// compareNumbers compares two decimal numbers of any length.
func compareNumbers(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(len(a)-len(b), strings.Compare(a, b))
}
