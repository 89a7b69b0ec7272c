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
	way  way
	// interpreter goes before path on the command line of a script that cannot be executed itself.
	interpreter []string
}

type way string

const (
	load   way = "load"
	source way = "source"
	run    way = "run"
)

func (h hook) String() string {
	if len(h.interpreter) > 0 {
		return fmt.Sprintf("%s %s with %s", h.way, h.path, strings.Join(h.interpreter, " "))
	}
	return fmt.Sprintf("%s %s", h.way, h.path)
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
	case h.way == load && s.dry:
		_ = s.load(envFileAt(h.path)) // For the checks that follow. findHooks has reported its errors.
	case h.way == run && h.interpreter == nil && !s.dry:
		// A program gets its chance whatever we think of it: the kernel may know how to run it.
	default:
		return h.check()
	}
	return nil
}

// findHooks returns the hooks in a directory, in order, or the one hook that path is.
func findHooks(path string) ([]hook, error) {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		if !strings.Contains(path, "/") {
			path = "./" + path // Not to be looked for on PATH.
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
		if info, err := os.Stat(file); isHiddenOrLeftover(entry.Name()) || err == nil && info.IsDir() {
			log.Infof("ignore %s", file)
		} else if found, runnable := classify(file); runnable {
			hooks, problems = append(hooks, found), multierror.Append(problems, found.checkEarly())
		} else {
			log.Warnf("skipping a hook: %v; or name it *.disabled", found.check())
		}
	}
	return hooks, problems.ErrorOrNil()
}

// isHiddenOrLeftover picks dotfiles too, which include a ConfigMap's ..data.
func isHiddenOrLeftover(name string) bool { return name[0] == '.' || isLeftover(name) }

// isLeftover picks what editors and package managers leave.
func isLeftover(name string) bool {
	leftovers := []string{
		".disabled", ".bak", ".old", ".orig", ".rej", ".save", ".swp", ".swo", ".tmp",
		".dpkg-old", ".dpkg-new", ".dpkg-dist", ".rpmnew", ".rpmsave", ".apk-new",
	}
	return name[0] == '#' || strings.HasSuffix(name, "~") || slices.Contains(leftovers, filepath.Ext(name))
}

// classify decides what to do with a file. If it is not runnable, an attempt will say why.
func classify(path string) (h hook, runnable bool) {
	h = hook{path: path, way: run}
	interpreter, argument, isScript := program.Shebang(path)
	switch extension := filepath.Ext(path); {
	case extension == ".env":
		h.way = load
	case extension == ".envsh":
		h.way = source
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

// checkEarly reports, before any hook runs, what none of them is going to mend. One may well
// install the interpreter of the next.
func (h hook) checkEarly() error {
	if h.way != load {
		return nil
	}
	_, err := envFileAt(h.path).assignments()
	return err
}

// check reports what would keep a hook from running now.
func (h hook) check() error {
	switch {
	case h.way == load:
		return nil
	case h.way == source:
		return program.CheckShellScript(h.path)
	case h.interpreter != nil:
		return program.CheckScript(h.path)
	}
	return program.Check(h.path, nil)
}

// naturalOrder compares runs of digits by their value, so that 2-x comes before 10-x.
func naturalOrder(a, b string) int {
	for x, y := a, b; x != "" && y != ""; {
		restX, restY := strings.TrimLeft(x, "0123456789"), strings.TrimLeft(y, "0123456789")
		order := cmp.Compare(x[0], y[0])
		if restX != x && restY != y {
			m, n := strings.TrimLeft(x[:len(x)-len(restX)], "0"), strings.TrimLeft(y[:len(y)-len(restY)], "0")
			order, x, y = cmp.Or(len(m)-len(n), strings.Compare(m, n)), restX, restY
		} else {
			x, y = x[1:], y[1:]
		}
		if order != 0 || (x == "") != (y == "") {
			return cmp.Or(order, len(x)-len(y))
		}
	}
	return strings.Compare(a, b)
}
