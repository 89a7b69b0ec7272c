// Package self knows this process's name and binary: its path, its mapped pages, and its setuid bit.
package self

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"initbox/internal/program"
)

// Executable is this binary, even after its file was replaced.
const Executable = "/proc/self/exe"

// IsCommand reports whether this binary is the initbox command, and not a program that imports its packages.
func IsCommand() bool {
	build, ok := debug.ReadBuildInfo()
	return ok && strings.HasSuffix(build.Path, "initbox/cmd/initbox")
}

// IsCommandAt reports whether name, on the PATH of env, is the initbox command that this process runs, or a
// copy of it. The binary of a program that imports the packages is a program like any other.
func IsCommandAt(name string, env []string) bool {
	path, err := program.Find(name, env)
	return err == nil && program.Same(path, Executable) && IsCommand()
}

// Name returns the name that ps shows, or "" without /proc.
func Name() string {
	name, _ := os.ReadFile(nameFile)
	return strings.TrimSuffix(string(name), "\n")
}

const nameFile = "/proc/self/comm"

// Rename sets the name that ps shows. Without /proc it does nothing, and nobody could see the name anyway.
func Rename(name string) { _ = os.WriteFile(nameFile, []byte(name), 0) }

// Path returns a path by which another process can run this binary.
func Path() string {
	path, err := os.Executable()
	if err != nil { // There is no /proc, so look argv[0] up as our caller did.
		path, _ = program.Find(os.Args[0], os.Environ())
		path, _ = filepath.Abs(path)
	}
	return path
}
