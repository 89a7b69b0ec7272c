package entrypoint

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"initbox/internal/log"
	"initbox/internal/program"
	"initbox/internal/text"
)

// hook is a file, and what to do with it.
type hook struct {
	path string
	kind hookKind
	// interpreter goes before path on the command line of a script that cannot be executed itself.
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
		return fmt.Sprintf("%s %s with %s", h.kind, h.path, strings.Join(h.interpreter, " "))
	}
	return fmt.Sprintf("%s %s", h.kind, h.path)
}

func hookPaths(o Options) []string {
	if len(o.Hooks) == 0 {
		return []string{DefaultHooks}
	}
	return o.Hooks
}

func hasDefaultHooks() bool {
	_, err := os.Lstat(DefaultHooks)
	return err == nil
}

// findsHooksLate says that hooks may arrive with an awaited file, and so are looked for after the waits.
func (s *startup) findsHooksLate() bool { return s.awaitsFile && !s.dry }

func planHooks(s *startup, value string) ([]action, error) {
	if s.findsHooksLate() {
		return nil, nil
	}
	return s.hookActions(value)
}

// planAwaitedHooks returns one action, which finds all the hooks before it runs the first.
func planAwaitedHooks(s *startup, _ string) ([]action, error) {
	if !s.findsHooksLate() {
		return nil, nil
	}
	findAndRun := func() error {
		var all []action
		for _, value := range hookPaths(s.Options) {
			actions, err := s.hookActions(value)
			s.report("hooks", value, err)
			all = append(all, actions...)
		}
		if s.problems != nil {
			return s.problems
		}
		return s.perform(all)
	}
	return []action{{do: findAndRun, letsOthersAct: true}}, nil
}

// hookActions returns an action for each hook that is at a path now, and lists the path in INITBOX_DONE.
func (s *startup) hookActions(value string) (actions []action, err error) {
	if len(s.Hooks) == 0 && !hasDefaultHooks() {
		return nil, nil
	}
	path, take := s.pathToTake(value)
	if !take {
		return nil, nil
	}
	hooks, err := findHooks(path)
	for _, h := range hooks {
		actions = append(actions, action{
			describe:      h.String,
			check:         func() error { return s.checkHook(h) },
			do:            func() error { return s.runHook(h) },
			letsOthersAct: true,
			flag:          "hooks",
			value:         value,
		})
	}
	return actions, err
}

func (s *startup) checkHook(h hook) error {
	switch {
	case h.kind == load && s.dry:
		_ = s.load(envFileAt(h.path)) // For the checks that follow. findHooks has reported its errors.
	case h.kind == run && h.interpreter == nil && !s.dry:
		// A real start tries a program without a check, since the kernel may know how to run it.
	default:
		return h.check()
	}
	return nil
}

// findHooks returns the hooks in the directory at path, in order. If path is a file, that is the only hook.
func findHooks(path string) ([]hook, error) {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		if !strings.Contains(path, "/") {
			path = "./" + path // A bare name would be looked for on PATH.
		}
		single, _ := classify(path)
		return []hook{single}, single.checkEarly()
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the hooks in %s: %w; check the path and its mount", path, text.Cause(err))
	}
	slices.SortFunc(entries, func(a, b os.DirEntry) int { return naturalOrder(a.Name(), b.Name()) })
	var hooks []hook
	var problems *multierror.Error
	for _, entry := range entries {
		file := strings.TrimSuffix(path, "/") + "/" + entry.Name()
		// Stat follows links, since every file of a ConfigMap is one.
		info, err := os.Stat(file)
		isDir := err == nil && info.IsDir()
		if isDir || isHiddenOrLeftover(entry.Name()) {
			log.Infof("ignore %s", file)
			continue
		}
		found, runnable := classify(file)
		if !runnable {
			log.Warnf("skipping a hook: %v; or name it *.disabled", found.check())
			continue
		}
		hooks = append(hooks, found)
		problems = multierror.Append(problems, found.checkEarly())
	}
	return hooks, problems.ErrorOrNil()
}

// isHiddenOrLeftover reports whether name is a leftover or a dotfile, such as a ConfigMap's ..data.
func isHiddenOrLeftover(name string) bool { return name[0] == '.' || isLeftover(name) }

// isLeftover reports whether name is disabled, or is a backup by an editor or a package manager.
func isLeftover(name string) bool {
	leftovers := []string{
		".disabled", ".bak", ".old", ".orig", ".rej", ".save", ".swp", ".swo", ".tmp",
		".dpkg-old", ".dpkg-new", ".dpkg-dist", ".rpmnew", ".rpmsave", ".apk-new",
	}
	return name[0] == '#' || strings.HasSuffix(name, "~") || slices.Contains(leftovers, filepath.Ext(name))
}

// classify decides what to do with a file. If the file is not runnable, h.check says why.
func classify(path string) (h hook, runnable bool) {
	h = hook{path: path, kind: run}
	interpreter, argument, isScript := program.Shebang(path)
	switch extension := filepath.Ext(path); {
	case extension == ".env":
		h.kind = load
	case extension == ".envsh":
		h.kind = source
	case program.Executable(path):
	case isScript && argument != "":
		h.interpreter = []string{interpreter, argument}
	case isScript:
		h.interpreter = []string{interpreter}
	case extension == ".sh":
		h.interpreter = []string{program.Shell}
	default:
		return h, false
	}
	return h, true
}

// checkEarly reports a malformed *.env hook before any hook runs. Other faults have to wait, since one
// hook may install the interpreter of the next.
func (h hook) checkEarly() error {
	if h.kind != load {
		return nil
	}
	_, err := envFileAt(h.path).assignments()
	return err
}

// check reports what would keep a hook from running now.
func (h hook) check() error {
	switch {
	case h.kind == load:
		return nil
	case h.kind == source:
		return program.CheckShellScript(h.path)
	case h.interpreter != nil:
		return program.CheckScript(h.path)
	}
	return program.Check(h.path, nil)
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
