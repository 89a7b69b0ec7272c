// Package program finds a program as execvp(3) does, and says why it cannot be run.
package program

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"initbox/internal/environ"
	"initbox/internal/exit"
	"initbox/internal/text"
)

// Shell runs the scripts that name no interpreter.
const Shell = "/bin/sh"

// defaultPath is searched when PATH is not set at all.
const defaultPath = "/usr/local/bin:/bin:/usr/bin"

// startError reads as its explanation, and unwraps to what the kernel said.
type startError struct {
	name, why string
	errno     error
}

func (e startError) Error() string { return "cannot run " + e.name + ": " + e.why }
func (e startError) Unwrap() error { return e.errno }

// Prepare finds args[0] on the PATH of env. If the kernel does not know the format of that file, fallback
// is the command to try next. If the exec then fails, Explain says why.
func Prepare(args []string, env environ.Env) (path string, fallback []string, err error) {
	path, err = Find(args[0], env)
	if err != nil {
		return "", nil, err
	}
	head := readHead(path)
	if head.isScript() && diagnoseLineEnd(head) != "" {
		// The exec may well succeed, and leave it to env or the shell to fail obscurely.
		return "", nil, Explain(path, unix.ENOENT)
	}
	if !head.isBinary() && !head.isScript() {
		fallback = append([]string{Shell, path}, args[1:]...)
	}
	return path, fallback, nil
}

// Check reports what would keep name from starting, as far as can be told without trying.
func Check(name string, env environ.Env) error {
	path, err := Find(name, env)
	if err != nil {
		return err
	}
	return cannotRun(path, diagnose(path))
}

// Find returns the file that name stands for. It never resolves a link, since programs such as
// Argo CD choose their role by the name that they were called by. A file that cannot be run is
// returned only when PATH has no better match, so that the failed exec leads to an explanation.
func Find(name string, env environ.Env) (string, error) {
	if strings.Contains(name, "/") {
		if _, err := os.Stat(name); errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
			return "", notFound(name, whyMissing(name))
		}
		return name, nil
	}
	if name == "" {
		return "", notFound(`""`, "the command is empty; check the variable that it came from")
	}
	search, set := env.Lookup("PATH")
	if !set {
		search = defaultPath
	}
	unusable := ""
	for dir := range strings.SplitSeq(search, ":") {
		path := strings.TrimSuffix(cmp.Or(dir, "."), "/") + "/" + name
		if _, err := os.Stat(path); err != nil {
			continue
		}
		if Executable(path) {
			return path, nil
		}
		unusable = cmp.Or(unusable, path)
	}
	if unusable == "" {
		return "", notFound(name, fmt.Sprintf("not found in PATH (%s); %s", search, adviceOnName(name)))
	}
	return unusable, nil
}

// Executable reports whether path is a file that we are allowed to execute.
func Executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && unix.Access(path, unix.X_OK) == nil
}

// cannotRun returns the error for a program that cannot run, or nil if why is empty.
func cannotRun(path, why string) error {
	if why == "" {
		return nil
	}
	return exit.With(exit.CannotRun, startError{name: path, why: why})
}

func notFound(name, why string) error {
	if strings.Contains(name, "=") || strings.Contains(name, "://") { // Such as PGPASSWORD=... in the program's place.
		name = text.WithoutSecret(name)
	}
	if program, _, hasOptions := strings.Cut(name, " -"); hasOptions { // Such as "mysql -pPASSWORD" as one word.
		name = program + " ..."
	}
	return exit.With(exit.NotFound, startError{name, why, unix.ENOENT})
}

func whyMissing(path string) string {
	if target, err := os.Readlink(path); err == nil {
		return "it links to " + target + ", which is not found; add that to the image"
	}
	return "not found; " + adviceOnName(path)
}

func adviceOnName(name string) string {
	if strings.Contains(name, " ") {
		return "give the program and each argument as a word of its own"
	}
	return "check the name, or add it to the image"
}
